"""Telling a URL from a path, and its secrets from the rest."""

import os
import re
from typing import NamedTuple

_SCHEME = re.compile(r"((?:\w+::)*[a-z][a-z0-9+.-]+)://", re.I)
# A password may hold a slash, as Amazon's do.
_LOGIN = re.compile(r"(?:[^/:@?\[]*:[^@]*@(?:[^/?]*@)?|[^/?]*@)?")
_PORT = re.compile(r"[^/:@]*:\d+[/?]")
_WITH_PLAIN_AT = ("hf", "abfs", "abfss", "az")
"""Their @ stands before a revision or an account."""
_SIGNING = re.compile(
    r"x-(amz|goog)-.*|.*(token|signature|secret|password|accesskeyid|api_?key)"
    r"|expires|policy|key-pair-id|sig|s[eprtv]|spr|sk[a-z]+",
    re.I,
)


class Url(NamedTuple):
    scheme: str
    login: str
    """With its @."""
    place: str
    query: str
    """With its ?."""

    @classmethod
    def parse(cls, text: str) -> "Url":
        scheme, _, rest = text.partition("://")
        scheme, login = scheme.lower(), _LOGIN.findall(rest)[0]
        is_port = scheme != "s3" and _PORT.match(login)
        if is_port or (scheme in _WITH_PLAIN_AT and ":" not in login):
            login = ""
        # Elsewhere than on the web, a ? may be a glob's, and a # is part of a name.
        start = r"[?#]" if scheme in ("http", "https") else r"\?[\w-]+=|::\w+://"
        place = re.split(start, rest[len(login) :])[0]
        return cls(scheme, login, place, rest[len(login) + len(place) :])

    @property
    def is_web(self) -> bool:
        return self.scheme in ("http", "https")

    def __str__(self) -> str:
        """Without secrets. A query may hold one, yet also choose the file, so it gets a digest.

        That leaves out what signs a link, so that the file keeps its name when signed again.
        """
        from hashlib import sha256

        pairs = self.query.partition("#")[0][1:].split("&")
        kept = "&".join(pair for pair in pairs if not _SIGNING.fullmatch(pair.partition("=")[0]))
        mark = kept and "?" + sha256(os.fsencode(kept)).hexdigest()[:12]
        return f"{self.scheme}://{self.place}{mark}"

    def __repr__(self) -> str:
        return str(self)


def is_url(path: object) -> bool:
    return isinstance(path, str) and bool(_SCHEME.match(path))


def without_secrets(path: str) -> str:
    return str(Url.parse(path)) if is_url(path) else path
