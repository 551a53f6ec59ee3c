"""The phrases that training captions are written from, separated by "|".

A phrase that starts with "+" follows the noun after "with", one with "~" follows it directly, and the others
come before it.
"""

PHRASES = {
    "sleeves": {
        "none": "sleeveless|sleeveless|no-sleeve|+no sleeves|+bare arms|~without any sleeves",
        "cap": "cap-sleeve|cap sleeved|+cap sleeves|+very short sleeves|+tiny sleeves|+capped sleeves",
        "short": "short-sleeved|short sleeve|+short sleeves|+short sleeves|~where the sleeves are cut short",
        "elbow": "half-sleeve|elbow-sleeve|+elbow-length sleeves|+half sleeves|half-sleeved|"
        "+sleeves ending at the elbows",
        "long": "long-sleeved|long sleeve|+long sleeves|+full sleeves|+wrist-length sleeves|"
        "+sleeves reaching the wrist|+full-length sleeves",
        "three-quarter": "three-quarter sleeve|3/4 sleeve|+three-quarter sleeves|+3/4 sleeves|"
        "+bracelet sleeves|+sleeves ending on the forearm|+3/4-length sleeves",
    },
    "sleeve_shape": {
        "puff": "puff-sleeve|puffy sleeved|+puff sleeves|+puffed sleeves|+puffy shoulders",
        "bell": "bell-sleeve|+bell sleeves|+flared sleeves|+trumpet sleeves",
        "bishop": "bishop-sleeve|balloon sleeve|+bishop sleeves|+balloon sleeves|+lantern sleeves|"
        "+full sleeves gathered at the cuff|+billowing sleeves",
        "batwing": "batwing|batwing-sleeve|dolman|+batwing sleeves|+dolman sleeves|+wing sleeves",
        "kimono": "kimono-sleeve|+kimono sleeves|+wide sleeves|+very wide sleeves|+wide hanging sleeves",
        "raglan": "raglan|raglan-sleeve|baseball|+raglan sleeves|+raglan seams|+a raglan cut",
        "dropped": "drop-shoulder|dropped-shoulder|+dropped shoulders|+drop shoulders|+dropped sleeves|"
        "+low shoulder seams",
    },
    "neckline": {
        "crew": "crew-neck|crewneck|round neck|+a crew neck|+a round neckline|crew neck|round-necked",
        "scoop": "scoop-neck|scoop neck|u-neck|+a scoop neck|+a scooped neckline|+a deep round neck|"
        "scoop necked",
        "v": "v-neck|v neck|v-necked|+a v-neck|+a v neckline|+a deep v|vee neck|+a neck shaped like a v",
        "square": "square-neck|square neck|+a square neck|+a square neckline|square necked|"
        "+a squared-off neck",
        "boat": "boat-neck|boatneck|+a boat neck|+a bateau neckline|+a wide neckline|boat necked|boat neck",
        "turtleneck": "turtleneck|roll-neck|polo neck|high-neck|+a turtle neck|+a high neck|rollneck|"
        "mock neck|high-necked",
        "straps": "strappy|spaghetti strap|+thin straps|+spaghetti straps|+straps|"
        "+skinny shoulder straps|strapped|~hanging from straps",
        "strapless": "strapless|strapless|bandeau|+no straps|+bare shoulders|~without straps",
        "collar": "collared|+a collar",
        "hood": "+a hood|+the hood up|hooded",
        "sweetheart": "sweetheart|sweetheart-neck|+a sweetheart neckline|+a sweetheart neck|"
        "+a heart neckline|+a sweetheart bodice",
        "halter": "halter|halterneck|halter-neck|+a halter neck|+a halter neckline|~tied behind the neck|"
        "+a halter strap",
        "off-shoulder": "off-shoulder|off-the-shoulder|bardot|off the shoulder|+a bardot neckline|"
        "+an off-shoulder neckline|~worn off the shoulders",
        "one-shoulder": "one-shoulder|one shouldered|single-shoulder|+one strap|"
        "+one bare shoulder|+an asymmetric neckline",
        "plunging": "plunging|plunge|low-cut|+a plunging neckline|+a plunge neck|+a very deep v|"
        "+deep cleavage",
        "surplice": "wrap|surplice|crossover|wrapover|+a wrap front|+a surplice neckline|+a crossover neck",
    },
    "fit": {
        "tight": "tight|fitted|slim-fit|skin-tight|snug|form-fitting|+a slim fit|+a close fit|"
        "tightly cut|body-hugging|clingy|snugly fitting",
        "regular": "regular-fit|classic fit|+a regular fit|normal fit|regular|+a standard cut",
        "loose": "loose|relaxed|loose-fitting|roomy|+a loose fit|+a relaxed fit|loosely fitting|slouchy|"
        "easy-fitting",
        "oversized": "oversized|baggy|oversize|very loose|boxy|+an oversized fit|very baggy|huge|extra large",
    },
    "skirt": {
        "pencil": "pencil|bodycon|sheath|straight|figure-hugging|narrow",
        "a-line": "a-line|a line|slightly flared|+an a-line cut|+an a-line silhouette",
        "flared": "flared|flared|flowing|fit-and-flare|swing|flowy|+a flared hem|flaring|+a flare|"
        "~flaring outwards",
        "circle": "circle|full circle|very full|twirly|voluminous|+lots of folds|circular|+a circle cut",
        "gathered": "gathered|dirndl|peasant|+a gathered waist|+gathers",
        "mermaid": "mermaid|fishtail|trumpet|+a mermaid hem",
        "pleated": "pleated|pleated|accordion-pleated|plisse|+pleats|+knife pleats|+sunray pleats",
        "tiered": "tiered|tiered|layered|three-tier|prairie|+tiers|+a tiered skirt",
        "ball": "ballroom|crinoline|hooped|princess|+a hoop skirt|+a huge puffy skirt|+a crinoline",
        "peplum": "peplum|peplum-hem|+a peplum|+a peplum waist|+a flounce at the waist",
    },
    "leg": {
        "skinny": "skinny|tight|slim|slim-fit|fitted|+skinny legs|+narrow legs|skin-tight|very skinny|"
        "drainpipe",
        "straight": "straight|straight-leg|regular-fit|+straight legs|+a straight cut|straight legged",
        "wide": "wide|wide-leg|baggy|loose|wide legged|+wide legs|very wide|oversized",
        "flared": "flared|bell-bottom|bootcut|+flared legs|flare|bell bottomed|~flaring below the knee",
        "tapered": "tapered|tapered-leg|peg|carrot|+tapered legs|~narrowing to the ankle|+a tapered cut",
        "cuffed": "cuffed|jogger|cuffed-leg|+cuffed ankles|+elastic ankles|+ribbed ankle cuffs",
        "harem": "harem|harem|balloon|genie|aladdin|+harem legs|+ballooning legs",
    },
    "waist": {
        "low": "low-rise|low-waisted|hipster|+a low waist|low rise|~worn low on the hips",
        "mid": "mid-rise|+a mid waist|mid rise|+a medium waist",
        "high": "high-waisted|high-rise|high waist|+a high waist|high rise|~worn high at the waist",
        "empire": "empire|empire-waist|empire line|babydoll|regency|+an empire waist|+a seam under the bust",
    },
    "cloth": {
        "soft": "soft|lightweight|drapey",
        "stiff": "stiff|heavy|structured",
    },
    "back": {
        "open": "backless|open-back|low-back|+an open back|+a low back|+a bare back|~open at the back",
    },
    "front": {
        "open": "open|open-front|unbuttoned|unzipped|+an open front|~worn open",
        "closed": "closed|buttoned|zipped|fastened|~buttoned up|~zipped up|+a closed front",
    },
    "hem": {
        "high-low": "high-low|hi-lo|dipped-hem|mullet|+a high-low hem|+a dipped hem|~longer at the back",
        "slit": "slit|split|side-slit|+a slit|+a thigh slit|+a side split|+a high slit",
        "asymmetric": "asymmetric|asymmetrical|+an asymmetric hem|+a diagonal hem|+a slanted hem|"
        "~longer on one side",
    },
    "build": {
        "male": "men's|men's|mens|male|masculine|man's|boy's|~for a man|~for men",
        "female": "women's|womens|ladies'|female|feminine|~for a woman",
    },
}
_TOP_LENGTHS = {
    "cropped": "cropped|crop|midriff-baring|+a cropped hem|short|~cropped above the waist",
    "regular": "hip-length|regular-length|normal length|~ending at the hip",
    "long": "long|longline|tunic-length|extra long|long line",
}
_SKIRT_LENGTHS = {
    "mini": "mini|mini|short|thigh-length|very short|+a short hem|micro|~ending at mid thigh|mini length",
    "knee": "knee-length|knee length|+a hem at the knee|~to the knee|~reaching the knees",
    "midi": "midi|midi|calf-length|mid-calf|tea-length|~to the calf|~reaching the calves|midi length",
    "maxi": "maxi|long|floor-length|ankle-length|full-length|~to the floor|~down to the feet|maxi length",
}
_LONG_LEGS = "long|long|full-length|ankle-length|+long legs|~to the ankle|~reaching the feet"
_OWN_LENGTHS = {
    "coat": {
        "knee": _SKIRT_LENGTHS["knee"] + "|short",
        "midi": _SKIRT_LENGTHS["midi"] + "|long|long|full-length|maxi",
    },
    "trousers": {"cropped": "cropped|capri|calf-length|three-quarter", "long": _LONG_LEGS},
    "shorts": {"mini": "short|mini|very short|micro", "knee": _SKIRT_LENGTHS["knee"] + "|long|bermuda"},
    **{kind: {"mini": "short|+short legs", "long": _LONG_LEGS} for kind in ("jumpsuit", "dungarees")},
}


def get_length_phrases(kind: str) -> dict[str, str]:
    return _OWN_LENGTHS.get(kind, _TOP_LENGTHS | _SKIRT_LENGTHS)
