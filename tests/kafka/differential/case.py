"""One client file. A case says nothing of how it ends: the real client decides that."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    # "java", "kcat", or "librdkafka" for a file that an application and kcat read alike.
    client: str
    name: str
    # @NAME@ stands for what is known only once the broker runs.
    contents: bytes
    # A part of it is out of the doctor's reach, which the report must say.
    unchecked: str | None = None
    # The application hands over each line itself, which kcat -X stands for.
    by_flags: bool = False
    # It must run before Java has loaded any login module but PLAIN's, as each registers its mechanism for good.
    first: bool = False

    @property
    def id(self):
        return f"{self.client}: {self.name}"


def case(client, name, *lines, encoding="utf-8", **options):
    return Case(client, name, "".join(f"{line}\n" for line in lines).encode(encoding), **options)


def saved_differently(client, what, lines):
    """The same lines, as editors and people leave them."""
    text = "".join(f"{line}\n" for line in lines)
    forms = {
        "CRLF": text.replace("\n", "\r\n"),
        "CR": text.replace("\n", "\r"),
        "no last line end": text.rstrip(),
        "a BOM": f"\ufeff{text}",
        "a BOM before a comment": f"\ufeff# saved in Notepad\n{text}",
        "a BOM before the protocol": "\ufeff" + "\n".join(lines[1:] + lines[:1]),
        "indented": "".join(f" \t{line}\n" for line in lines),
        "spaces at the ends": text.replace("\n", "  \n"),
        "empty lines": text.replace("\n", "\n\n"),
        "spaces around =": "".join(line.replace("=", " = ", 1) + "\n" for line in lines),
        "a space after =": "".join(line.replace("=", "= ", 1) + "\n" for line in lines),
        "colons": "".join(line.replace("=", ": ", 1) + "\n" for line in lines),
        "no separator": "".join(line.replace("=", " ", 1) + "\n" for line in lines),
        "escaped colons": text.replace(":", "\\:"),
        "keys in capitals": "".join(f"{key.upper()}={rest}\n" for key, rest in (x.split("=", 1) for x in lines)),
        "quoted values": "".join(line.replace("=", '="', 1) + '"\n' for line in lines),
        "comments at the ends": text.replace("\n", " # why\n"),
        "a comment with a path": f"# C:\\users\\me\\\n{text}",
        "a ! comment": f"! note\n{text}",
        "a ; comment": f"; note\n{text}",
        "a section": f"[kafka]\n{text}",
        "a prefix": "".join(f"kafka.{line}\n" for line in lines),
        "twice": text + text,
    }
    for form, saved in forms.items():
        yield Case(client, f"{what}, {form}", saved.encode())
    yield Case(client, f"{what}, UTF-16", text.encode("utf-16"))
