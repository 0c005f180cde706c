"""What the words of a scan's path say about whose it is, when it was taken and what it shows.

A name here is a path with forward slashes and no extension. A word that is not known to describe
a scan is taken to identify a person, so an unknown word keeps scans apart.
"""

from __future__ import annotations

import re

ENHANCED_T1 = "T1Gd"

# Longer spellings come first, so that "T2 FLAIR" is one word.
_CONTRASTS = {
    "FLAIR": r"(?:t2w?[-_ ]?)?flair",
    ENHANCED_T1: r"t1w?[-_ ]?(?:gd|ce)|t1c",
    "T2starw": r"t2[-_ ]?(?:\*|star)w?",
    "T1w": r"t1(?:[-_ ]?weighted|w)?|mprage",
    "T2w": r"t2(?:[-_ ]?weighted|w)?",
    # Before a number or as a folder, PD is likelier to be a group with Parkinson's disease.
    "PDw": r"pdw|pd(?![-_ ]?\d|/)",
}
_PLANE = r"(?:acq-)?(?:axial|axi?|transvers(?:e|al)|trans|tra|coronal|coro?|sagitt?al|sagi?)"
_REPEAT = r"(?:run|rep|repeat)[-_ ]?\d+"
_VISIT = (
    r"(?:ses|session|visit|tp|timepoint|day|week|month|year)[-_ ]?\d+|ses-[a-z0-9]+"
    r"|baseline|follow[-_ ]?up|retest|pre|post|\d{4}-\d\d-\d\d"
)
_SCANNER = r"(?:\d+m|[137]|1[.p]5)t(?:ref)?|(?:low|high)(?:[-_ ]?field)?|swoop|hyperfine"
_GENERIC = (
    r"(?:acq|desc)-[a-z0-9]+|anat|scan|images?|mri|head|brain|raw|ref|references?|clean|denoised"
    r"|iso|isotropic|(?:brain|head)?masks?|nifti|dicom|repeat|rescan"
    r"|[ft]se|gre|spgr|tirm|[23]d|fast|standard|(?:high|low)res"
)
_SEPARATOR = r"[-_ .,()]"


def _whole_words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)


_CONTRAST = "|".join(f"(?P<{name}>{spelling})" for name, spelling in _CONTRASTS.items())
_CONTRAST_WORD = _whole_words(rf"(?:{_PLANE})?(?:{_CONTRAST})(?:{_PLANE})?")
_VIEW_WORD = _whole_words(f"{_PLANE}|{_REPEAT}")
_OCCASION_WORD = _whole_words(f"{_VISIT}|{_SCANNER}|{_GENERIC}")
_VISIT_WORD = _whole_words(_VISIT)
_AGENT_WORD = _whole_words(r"gd|gad|gado|gadolinium|ce|post|contrast|c\+|\+ ?c")
_NO_AGENT_WORD = _whole_words(r"(?:pre|non?|without|white)[-_ ]?(?:gd|gad[a-z]*|ce|contrast)")
_COMPUTED_WORD = _whole_words(r"map|adc|mip|sub|subtraction|phase|mask|seg")


def contrast_in(name: str) -> str | None:
    """The contrast that a file's name gives, or else its folder's. None unless just one."""
    folder, _, file = name.rpartition("/")
    for part in (file, without_view(folder).rpartition("/")[2] + "/"):
        if found := {match.lastgroup for match in _CONTRAST_WORD.finditer(part)}:
            return found.pop() if len(found) == 1 else None
    return None


def contrast_in_description(description: str, *, has_agent: bool) -> str | None:
    """The same for a DICOM series' description, where any other word may be about the contrast."""
    contrast = contrast_in(description.replace("/", " "))
    if _COMPUTED_WORD.search(description):
        return None
    if has_agent or _AGENT_WORD.search(_NO_AGENT_WORD.sub("", description).replace("+", " +")):
        return ENHANCED_T1 if contrast in ("T1w", ENHANCED_T1) else contrast and f"{contrast}Gd"
    return contrast


def without_view(name: str) -> str:
    """Less the words for planes and repeats."""
    return _without(_VIEW_WORD, name)


def without_plane(label: str) -> str:
    """For a BIDS label, whose words run together."""
    return re.sub(_PLANE, "", label, flags=re.IGNORECASE)


def session_in(name: str) -> str:
    """What the scans of one visit share: all but planes, repeats and the scan's own contrast.

    Another contrast's word may mean something else, as T1 is a time point in ann/T1/flair.
    """
    return _without(_CONTRAST_WORD, without_view(name), contrast_in(name))


def subject_in(name: str) -> str:
    """What all of a person's scans share. Empty if the name only describes a scan."""
    parts = _without(_OCCASION_WORD, _without(_CONTRAST_WORD, without_view(name))).split("/")
    return "/".join(dict.fromkeys(parts))


def visit_in(name: str) -> frozenset[str]:
    return frozenset(_VISIT_WORD.findall(name.casefold()))


def words_in(name: str) -> set[str]:
    return set(re.split(r"[/_ ]+", name.casefold()))


def _without(words: re.Pattern[str], name: str, group: str | None = None) -> str:
    """Takes out each word (of `group`), one side's separators, and folders that this empties."""
    marked = words.sub(lambda word: "\0" if word.lastgroup == group or not group else word[0], name)
    marked = re.sub(rf"{_SEPARATOR}+\0\)?", "", marked)
    marked = re.sub(rf"\0{_SEPARATOR}*", "", marked)
    return "/".join(filter(None, marked.split("/")))
