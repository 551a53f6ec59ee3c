"""Model packs: trained networks on disk."""
