"""From a point cloud to an open mesh, by fitting an unsigned distance field (LevelSetUDF)."""
