"""Fills in tests/expected/jinja_cases.json with what Jinja renders inside transformers.

Each case is [template, output], with null for a failure. To add one, add [template] and run:
python tests/oracles/jinja_cases.py
"""

import json
from pathlib import Path

from chat_templates import Json, apply_template

CASES = Path(__file__).parents[1] / "expected" / "jinja_cases.json"


def output_of(template: str, variables: Json) -> str | None:
    try:
        return apply_template(template, {"chat_template_kwargs": variables}, [{"role": "user"}])
    except Exception:
        return None


def main() -> None:
    content = json.loads(CASES.read_text())
    variables = content["variables"]
    lines = ",\n".join(
        json.dumps([case[0], output_of(case[0], variables)], ensure_ascii=False)
        for case in content["cases"]
    )
    CASES.write_text(f'{{"variables": {json.dumps(variables)},\n"cases": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
