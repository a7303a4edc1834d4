"""What column names and the names of effect measures mean, whatever their case and punctuation."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache

from zshrink.tables.names import MAX_NAME_LENGTH, is_unnamed, normalize_name, split_words

_ADJUSTED = "(a|(un)?adj(usted)?|crude)?"
_RATIOS = {
    "OR": f"{_ADJUSTED}(or|oddsratios?)|expb",
    "RR": "((un)?adj(usted)?|crude)?rr|riskratios?|relativerisk(ratio)?|rrr",
    "HR": f"{_ADJUSTED}(s|sd|sub|cs)?hr|(sub)?hazardratios?|hazratio|proportionalhazards?",
    "IRR": f"{_ADJUSTED}irr|(incidence)?rateratios?",
    "Peto OR": "peto(or|oddsratio)?",
    "ratio": "ratios?|expcoef|expbeta|rom|ratioof(geometric)?means?|gmt?r|[as]pr|s[mi]r|"
    "gmfr|(prevalence|response|mortality|incidence|gm[ct]?|geometric(ls)?mean|tit(er|re))ratio",
}
_DIFFERENCES = {
    "MD": "w?md|(ls)?meandiff(erence)?|differenceinmeans",
    "SMD": "smd|(std|standardi[sz]ed)meandiff(erence)?|cohens?d|hedges{0,2}[dg]|d|g",
    "RD": "rd|riskdiff(erence)?",
    "difference": "diff(erence)?",
    "Fisher's z": "zcor|fishers?z|zr",
}
_MEASURE_WORDS = {
    "OR": "odds ratio",
    "RR": "risk ratio",
    "HR": "hazard ratio",
    "IRR": "rate ratio",
    "Peto OR": "Peto odds ratio",
    "MD": "mean difference",
    "SMD": "standardized mean difference",
    "RD": "risk difference",
}
_LOG_RATIO = f"(log|ln)({'|'.join(_RATIOS.values())}|odds|oe)|lor"
_LOGS = {name: f"(log|ln)({pattern})" for name, pattern in _RATIOS.items()}
_LOGS |= {"OR": f"{_LOGS['OR']}|(log|ln)odds|lor", "ratio": f"{_LOGS['ratio']}|(log|ln)oe"}
_MEASURES = (("log", _LOGS), ("ratio", _RATIOS), ("difference", _DIFFERENCES))
_MODIFIERS = {"adjusted", "adj", "unadjusted", "crude", "pooled", "log", "ln", "mh", "iv", "giv"}
# These are on an additive scale by definition, so those of a ratio measure are its log.
_COEFFICIENTS = (
    "yi|te|b|beta|coef|coeff|coefficients?|params|slope|log2?(fc|foldchange)|givmean|metaes"
)
_ESTIMATES = (
    "(point|effect|parameter)?estimates?|est|(treatment)?effects?|effectsize|es|ate|(up)?lift|"
    "eff|effsize|(param(eter)?|estimated)value"
)
_ESTIMATE = "|".join(
    [_ESTIMATES, _COEFFICIENTS, _LOG_RATIO, *_RATIOS.values(), *_DIFFERENCES.values()]
)

_CI = "(ci|cl|cri|hdi|conf|confint|confidence|(conf|confidence|credible)interval)"
_LIMIT = f"(of)?({_CI}|bound|limit)*"
_LOGARITHM = "(neg|negative|minus|m|n)?(log|ln|lg)(10)?"
_ROLES = {
    "se": "se|sei|(std|standard|st)err(or)?s?|esterror|bse|metase|lfcse|sdeff",
    "variance": "vi?|var|variance|samplingvariance",
    "lower": f"(asymp|{_CI})?(lower|lwr|lb|ll|lcl|lci){_LIMIT}|{_CI}(low|lo|l|min|start)|"
    f"(low|lo|l){_CI}|metacil|[ohr]rl",
    "upper": f"(asymp|{_CI})?(upper|upr|ub|ul|ucl|uci){_LIMIT}|{_CI}(high|hi|upp?|u|max|end)|"
    f"(high|hi|u){_CI}|metaciu|[ohr]ru",
    "level": f"{_CI}(level|percent|pct|pctvalue)",
    "interval": f"{_CI}s?|interval",
    "z": "(abs)?z(i|s|val|values?|stat|statistics?|scores?|ratio|abs)?",
    "t": "t(val|values?|stat|statistics?|ratio)?|statistic",
    "df": "df|dof|dferror|dfresid(ual)?|degreesoffreedom",
    "p": "p(val|values?|wert)?|p(r|rob)?[zt]|sig(2tailed|twotailed)?|(twosided|reported)p(value)?|"
    "padj|adjp|fdr|qval(ue)?",
    "log_p": f"{_LOGARITHM}p(val|value)?|p(val|value)?{_LOGARITHM}|lp",
    "tails": "(p|pvalue|test|n|numberof)?(tails?|tailed|sides|sided|sidedness)|alternative",
    "interval_sides": f"{_CI}(n|num)?sides",
    "adjustment": "(p|pvalue|multiplicity)?(adjust|adjustment|correction)(method)?",
    "correlation": "ri?|rxy|rho|(corr?|correlation)(coef|coefficient|r)?|pearsons?(r|correlation)",
    "n": "ni?|nobs|sample(size|n)|totaln|ntotal|n?(participants|subjects)",
    "z_operator": "zoperator",
    "operator": "operator|reportedcomparison|"
    "p(value)?(operator|comparator|comparison|modifier|relation|sign|comp|symbol)",
    "measure": "(effect|summary)?measure|sm|(effect|effectsize|es|param|parameter|estimate)type|"
    "estimationparameter",
    "study": "(study|trial)(id|name|label|number|orsubgroup)?|studlab|nct(id|number)?",
    "paper": "(paper|article|publication)(id|name|label|number)?|pmid|pubmedid|doi",
    "review": "review(id)?",
    "meta_analysis": "meta(analysis)?id|metaanalysis|maid",
    "author": "(first)?authors?(year)?|slab|reference|citation",
    "label": "label|name|term|parameter|parm|variable|contrast|id",
    "estimate": _ESTIMATE,
}
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})" for role, pattern in _ROLES.items()))
# Roles that a longer name can have, such as `se_adjusted`; the rest of the name is its subject.
_QUALIFIED = ("se", "variance", "lower", "upper", "interval", "p", "z", "t", "df", "estimate")

_LEVEL = re.compile(r"(?<![\d.])(50|[6-9]\d(?:\.\d+)?)(?![\d.])")
_LIMIT_WITH_LEVEL = re.compile(r"(?:(min|low|lo|l)|max|high|hi|u)[_. ]?([89]\d)|\[(\d\d)% conf\.?")
_QUANTILE = re.compile(r"[\[qx]?(\d{0,2}\.\d+|\d\d?)(?: ?%|\.\.|\]|)")

ADJUSTMENTS = (
    r"bonf|holm|hochberg|hommel|tukey|sidak|dunnett|scheff|benjamini|fdr|fwe|(\b|_)(bh\b|by$)"
)
ONE_SIDED_NAME = r"(?i)(one|\b1|_1).?(tail|side)"
FISHERS_Z = f"{_DIFFERENCES["Fisher's z"]}|zi"

_ARMS = {
    "treatment": "treatment|treated|treat|trt|experimental|exp|exposed|intervention|int|active|"
    "drug|variant|variation|test|[etib]|(arm|group)?1i?",
    "control": "control|ctrl|ctl|con|cont|placebo|comparator|unexposed|[ca]|(arm|group)?[02]i?",
}
_ARM_UNITS = {
    "percent": "percent(age)?|pct",
    "rate": "rate|risk|prop(ortion)?|ctr",
    "variance": "v|var|variance",
    "se": "sem?|stderr(or)?|standarderror",
    "time": "(person|patient|p)?(time|years|months|days)|pyr?s?",
}
_EVENTS = "(events?|ev|cases|successes|conversions?|clicks|responders|responses?|deaths|mortality)"
_PROPORTION = f"({_ARM_UNITS['percent']}|{_ARM_UNITS['rate']})"
_ARM_PARTS = {
    "events": f"{_PROPORTION}?{_EVENTS}{_PROPORTION}?|[xre]|{_PROPORTION}",
    "others": "nonevents?|noncases|failures",
    "time": f"{_ARM_UNITS['time']}|t(?=[12]i)",
    "size": "n|count|total|totaln|size|samplesize|visitors|users|impressions|sessions|trials|"
    "participants|patients|subjects|randomi[sz]ed|analy[sz]ed",
    "mean": "mean|m|avg|average",
    "sd": f"sd|std|std?dev|standarddeviation|{_ARM_UNITS['variance']}|{_ARM_UNITS['se']}",
}
_METAFOR_CELLS = {
    "treatment_events": "ai|tpos",
    "treatment_others": "bi|tneg",
    "control_events": "ci|cpos",
    "control_others": "di|cneg",
}


@dataclass(frozen=True)
class Name:
    """A column's role; what else its name says (`adj` in `se_adj`); and any interval's level."""

    role: str | None
    subject: str = ""
    level: float | None = None


@dataclass(frozen=True)
class Measure:
    """An effect measure. Its `scale` is "ratio", "log" (of a ratio), "difference" or None."""

    name: str
    scale: str | None


def get_header_role(name: str) -> str | None:
    """The role that a cell would have as a heading. A title may end in a role's name, too."""
    parsed = parse_name(name)
    if parsed.role and len(parsed.subject) < 12:
        return parsed.role
    return get_arm_role(name) if len(name) > 2 else None


def is_estimate_name(name: Hashable) -> bool:
    return bool(
        re.fullmatch(f"(adjusted|adj|crude|pooled)?({_ESTIMATE}|arr)", normalize_name(name))
    )


def is_log_se(name: Hashable) -> bool:
    """Whether a heading says that its standard errors or variances are those of logarithms."""
    return bool(re.search("log|ln|coef|^(sei|vi|sete|seb|sebeta)$", normalize_name(name)))


def is_adjusted_p(name: str, estimate_name: str) -> bool:
    """Whether a heading names p-values adjusted for multiple testing, and not for covariates."""
    if re.search(f"(?i){ADJUSTMENTS}|^q.?val", name):
        return True
    is_of_model = re.search(r"(?i:adj)|\ba[A-Z]R\b", estimate_name)
    return bool(re.search(r"(?i)(?<!un)(adj|corr(?!el)|multipl)", name)) and not is_of_model


def describe_measure(name: str) -> str:
    """A measure's name in words, as "hazard ratio" for "HR"."""
    return _MEASURE_WORDS.get(name, name)


def is_coefficient(name: Hashable) -> bool:
    return bool(re.fullmatch(_COEFFICIENTS, normalize_name(name)))


@lru_cache(maxsize=4096)
def parse_name(name: str) -> Name:
    """What a column of this name holds."""
    text = _expand_abbreviations(name).strip().casefold()
    if len(text) > MAX_NAME_LENGTH or is_unnamed(name):
        return Name(None)
    if limit := _parse_limit_name(text):
        return limit
    stated = _LEVEL.search(text)
    parts = split_words(re.sub(r"\b(for|of|the)\b", " ", _LEVEL.sub(" ", text).replace("_", " ")))
    role = _match_role(normalize_name(text)) or _match_role("".join(parts))
    subject = ""
    if role is None:
        role, subject = _parse_qualified_name(parts)
    return Name(role, subject, float(stated[1]) / 100 if stated else None)


@lru_cache(maxsize=4096)
def parse_measure(name: str, *, strict: bool = False) -> Measure:
    """The measure that a cell or a column's name gives, under its usual abbreviation.

    `strict` is for cells that may name an outcome, such as "heart rate (HR)" or "waist-hip ratio".
    """
    if re.search(r"(?i)log[ _]?(2|10)", name[:MAX_NAME_LENGTH]):
        return Measure(name.strip(), "difference")  # exp() would not give the ratio back
    parts = [
        word
        for word in split_words(_expand_abbreviations(name))
        if word != "ci" and not word.isdigit()
    ]
    spans = [(a, b) for a in range(len(parts)) for b in range(a + 1, min(a + 3, len(parts)) + 1)]
    found: dict[str, str] = {}
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        word = "".join(parts[start:end])
        is_conjunction = word == "or" and 0 < start < len(parts) - 1
        is_incidental = is_conjunction or (len(word) == 1 and len(parts) > 1)
        others = {*parts[:start], *parts[end:]} - _MODIFIERS
        is_incidental |= strict and len(word) <= len("ratio") and word[0] != "l" and bool(others)
        for scale, known in _MEASURES:
            for short, pattern in known.items():
                if not is_incidental and re.fullmatch(pattern, word):
                    found.setdefault(scale, short)
    if "log" in found or ("ratio" in found and {"log", "ln"} & set(parts)):
        return Measure(found.get("log") or found["ratio"], "log")
    if len(found) == 1:
        ((scale, short),) = found.items()
        return Measure(short, scale)
    return Measure(name.strip(), None)


@lru_cache(maxsize=4096)
def get_arm_role(name: Hashable) -> str | None:
    """The role of a column about one arm, such as "control_events" for `event.c`."""
    words = split_words(name)
    word = "".join(one for one in words if one not in ("number", "of", "in", "group", "arm"))
    for role, pattern in _METAFOR_CELLS.items():
        if re.fullmatch(pattern, word):
            return role
    for arm, side in _ARMS.items():
        for part, what in _ARM_PARTS.items():
            if re.fullmatch(f"({side})({what})|({what})({side})", word):
                return f"{arm}_{part}"
    return None


def get_arm_unit(name: Hashable) -> str | None:
    """What an arm's column holds instead of a count, a size or an SD: a key of `_ARM_UNITS`."""
    text = re.sub(r"(?i)%|per 100\b", " percent ", str(name))
    text = re.sub(r"(?i)\b(std|standard)\W+err", r"\1err", re.sub("(?<=[a-z])(?=[A-Z])", " ", text))
    others = f"({'|'.join(_ARMS.values())}|{_EVENTS}){{0,2}}"
    for unit, pattern in _ARM_UNITS.items():
        if any(re.fullmatch(f"{others}({pattern}){others}", word) for word in split_words(text)):
            return unit
    return None


def _match_role(word: str) -> str | None:
    found = _ROLE.fullmatch(word)
    return found.lastgroup if found else None


def _expand_abbreviations(name: str) -> str:
    """Only its case tells aRR from ARR, an absolute risk reduction."""
    return re.sub(r"\baRR\b", "adjRR", name)


def _parse_limit_name(text: str) -> Name | None:
    """Limits named only by a probability: `2.5 %`, `[0.025`, `Q97.5`, `min95`, `[95% conf.`."""
    if found := _LIMIT_WITH_LEVEL.fullmatch(text):
        is_lower = found[1] or found[3]
        return Name("lower" if is_lower else "upper", level=int(found[2] or found[3]) / 100)
    if text == "interval]":
        return Name("upper")
    if (found := _QUANTILE.fullmatch(text)) and (not text[-1].isdigit() or text[0] in "[q"):
        probability = float(found[1]) / (1 if text[0] == "[" or text[-1] == "]" else 100)
        if 0.8 <= (level := round(abs(2 * probability - 1), 6)) < 1:
            return Name("lower" if probability < 0.5 else "upper", level=level)
    return None


def _parse_qualified_name(parts: list[str]) -> tuple[str | None, str]:
    """The role that starts or ends a name, and the rest. Short words must stand apart."""
    word = "".join(parts)
    breaks = {len("".join(parts[:count])) for count in range(len(parts))}
    found = []
    for cut in range(1, len(word)):
        for affix, rest in ((word[:cut], word[cut:]), (word[cut:], word[:cut])):
            role = _match_role(affix)
            if role not in _QUALIFIED or (role == "estimate" and len(affix) == 1):
                continue
            joined = role in _QUALIFIED[:5] and (
                _match_role(rest) == "estimate" or rest in ("log", "ln")
            )
            if cut in breaks or len(affix) >= 8 or (joined and len(rest) > 1):
                priority = (role in ("interval", "estimate"), role == "estimate", -len(affix))
                found.append((priority, role, rest))
    if not found:
        return None, ""
    role, rest = min(found)[-2:]
    if role == "estimate" and rest in ("id", "no", "nr", "number", "n", "count", "index"):
        return None, ""
    return role, re.sub(f"^{_CI}|{_CI}$", "", rest) if role in ("lower", "upper") else rest
