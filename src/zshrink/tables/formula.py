"""Model formulas, such as `died ~ arm * sex + log(dose)`, parsed against a table's columns."""

import ast
import keyword
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from zshrink.errors import InputError
from zshrink.tables.expressions import TransformStates, find_names
from zshrink.tables.names import find_column

MAX_FORMULA_LENGTH = 20_000


@dataclass
class Variable:
    """A column, or an expression of columns, within a formula.

    Attributes
    ----------
    label
        The name shown to the user.
    code
        The expression, in which each key of `columns` stands for a column.
    is_categorical
        Whether the values are levels even if they are numbers.
    levels
        The levels of the fitted rows, with the reference first; None for numbers.
    states
        What the expression's functions learned from the fitted rows.
    """

    label: str
    code: str
    columns: dict[str, str]
    is_categorical: bool = False
    levels: list[str] | None = None
    states: TransformStates = field(default_factory=dict)

    @property
    def column(self) -> str | None:
        """The column's name, unless the variable is an expression."""
        return self.columns.get(self.code)


@dataclass(frozen=True)
class Formula:
    """The parts of a formula.

    Attributes
    ----------
    response
        The variable left of `~`, or the two of `cbind(a, b)`; empty if there is none.
    terms
        Each term's variables: one for a main effect, several for an interaction.
    """

    response: list[Variable]
    terms: list[list[Variable]]
    offsets: list[Variable] = field(default_factory=list)
    has_intercept: bool = True

    @property
    def variables(self) -> list[Variable]:
        """The distinct variables of `terms`."""
        return list({variable.label: variable for term in self.terms for variable in term}.values())

    @property
    def columns(self) -> list[str]:
        """The table's columns that the terms and offsets use."""
        return list_columns([*self.variables, *self.offsets])


def list_columns(variables: Iterable[Variable]) -> list[str]:
    return list(dict.fromkeys(name for each in variables for name in each.columns.values()))


def get_column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    """The one column that `name` means, where the text "7" also means the column named 7."""
    exact = [column for column in table.columns if str(column) == str(name)]
    column = table[exact[0] if exact else find_column(table, name)]
    if len(exact) > 1 or column.ndim > 1:
        raise InputError(f"The table has more than one column named {name!r}. Rename one.")
    return column


def build_variable(table: pd.DataFrame, name: Hashable) -> Variable:
    """The variable that is one column, unchanged."""
    column = str(get_column(table, name).name)
    return Variable(column, "x", {"x": column})


def parse_formula(
    formula: str | Sequence[Hashable],
    table: pd.DataFrame,
    *,
    argument: str = "formula",
    reserved: Iterable[Hashable] = (),
) -> Formula:
    """Parse the text of a formula, or a list of column names, without evaluating anything.

    `argument` is the keyword that errors name. The term `.` stands for every column that is neither
    in the response nor in `reserved`.
    """
    if not isinstance(formula, str):
        return Formula([], [[build_variable(table, name)] for name in formula])
    if len(formula) > MAX_FORMULA_LENGTH:
        raise InputError(f"{argument} can have at most {MAX_FORMULA_LENGTH:,} characters.")
    parser = _Parser(table)
    try:
        return parser.parse_text(formula, reserved)
    except (InputError, SyntaxError, RecursionError) as error:
        cause = parser.restore_names(getattr(error, "msg", str(error)))
        raise InputError(f"Can't read {argument}={formula[:200]!r}. {cause}") from None


class _Parser:
    """formulaic's parser, with a placeholder for each column name that is not an identifier."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.names: dict[str, str] = {}  # by placeholder

    def parse_text(self, text: str, reserved: Iterable[Hashable]) -> Formula:
        import formulaic  # slow to import

        left, _, right = self._replace_names(text).rpartition("~")
        if "~" in left or not right.strip():
            raise InputError('Write the response, one ~ and the terms, as in "y ~ a + b".')
        if _has_powered_variable(right):
            raise InputError("For a power, write I(x^2). Outside I(), ^ expands interactions.")
        response = self._parse_response(left.strip())
        used = {*list_columns(response), *map(str, reserved)}
        available = [self._to_identifier(str(c)) for c in self.table.columns if str(c) not in used]
        try:
            parsed = formulaic.Formula.from_spec(
                right, ordering="none", context={"__formulaic_variables_available__": available}
            )
        except formulaic.errors.FormulaicError as error:
            cause = str(error).partition("\n")[0]
            hint = " Put a column's name in backticks." if "Missing operator" in cause else ""
            raise InputError(re.sub("`([^`]+)`", r"'\1'", cause) + hint) from None
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise InputError("The operator | is not supported.")
        terms = []
        offsets = []
        for term in sorted(parsed, key=lambda term: term.degree):
            nodes = [ast.parse(factor.expr, mode="eval").body for factor in term.factors]
            match nodes:
                case [ast.Constant(1)]:
                    continue
                case [ast.Call(ast.Name("offset"), [node], [])]:
                    offsets.append(self._build_variable(node))
                case _:
                    terms.append([self._build_variable(node) for node in nodes])
        variables = {(each.label, each.is_categorical) for term in terms for each in term}
        if clashes := [name for name, flag in variables if flag and (name, False) in variables]:
            raise InputError(f"{clashes[0]!r} appears both with and without C(). Use one form.")
        return Formula(response, terms, offsets, has_intercept="1" in list(parsed))

    def restore_names(self, text: str) -> str:
        return re.sub(r"\w+", lambda match: self.names.get(match[0], match[0]), text)

    def _replace_names(self, text: str) -> str:
        """Replace names in backticks, and unquoted names with spaces or dots, and R's `^`."""
        names = sorted(map(str, self.table.columns), key=len, reverse=True)
        unquoted = [
            rf"(?<![\w.]){re.escape(name)}(?![\w.])"
            for name in names
            if re.fullmatch(r"[^\W\d][\w. ]*\w", name) and not _is_identifier(name)
        ]

        def replace_token(match: re.Match[str]) -> str:
            if match[0] == "^":
                return "**"
            return match[0] if match["string"] else self._to_identifier(match[0].strip("`"))

        tokens = [r"""(?P<string>"[^"]*"|'[^']*')""", "`[^`]*`", r"\^", *unquoted]
        return re.sub("|".join(tokens), replace_token, text)

    def _to_identifier(self, name: str) -> str:
        if _is_identifier(name):
            return name
        placeholder = f"_x{name.encode(errors='replace').hex()}"
        self.names[placeholder] = name
        return placeholder

    def _parse_response(self, text: str) -> list[Variable]:
        if not text:
            return []
        match ast.parse(text, mode="eval").body:
            case ast.Call(ast.Name("cbind"), [first, second], []):
                return [self._build_variable(first), self._build_variable(second)]
            case ast.BinOp(op=ast.Add() | ast.Div()):
                raise InputError("For counts, write the response as cbind(events, non_events).")
            case node:
                return [self._build_variable(node)]

    def _build_variable(self, node: ast.expr) -> Variable:
        match node:
            case ast.Call(ast.Name("C" | "factor"), [inner], []):
                variable = self._build_variable(inner)
                variable.is_categorical = True
                return variable
            case ast.Call(ast.Name("C" | "factor")):
                raise InputError("C() takes one column. Name a reference level with reference=.")
        names = {name: self.names.get(name, name) for name in find_names(node)}
        if not names:
            raise InputError(f"The term {ast.unparse(node)} uses no column.")
        if isinstance(node, ast.Name):
            return build_variable(self.table, names[node.id])
        columns = {key: str(get_column(self.table, name).name) for key, name in names.items()}
        return Variable(self.restore_names(ast.unparse(node)), ast.unparse(node), columns)


def _has_powered_variable(text: str) -> bool:
    """Whether `text` has a term such as x**2, which a formula would silently read as x."""
    count = 1
    while count:
        text, count = re.subn(r"[({][^(){}]*[)}]", "#", text)
    return bool(re.search(r"\w#?\s*\*\*", text))


def _is_identifier(name: str) -> bool:
    # Python normalizes other identifiers, and would turn the micro sign into a Greek mu.
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
