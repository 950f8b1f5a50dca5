"""What tokenizer_driver.lua prints, from PyPI's `tokenizers`; or, without TEXTS, the file saved anew.

python tokenizer_reference.py TOKENIZER_JSON [TEXTS]
"""

import json
import sys

from tokenizers import Tokenizer

tokenizer = Tokenizer.from_file(sys.argv[1])
if len(sys.argv) == 2:
    sys.exit(print(tokenizer.to_str()))
if hasattr(tokenizer, "compile"):  # since 1.0
    tokenizer = tokenizer.compile()
print(len(tokenizer.encode("").ids))
with open(sys.argv[2]) as texts:
    for line in texts:
        ids = list(tokenizer.encode(json.loads(line), add_special_tokens=False).ids)
        print(json.dumps([ids, tokenizer.decode(ids, skip_special_tokens=False)]))
