"""The expressions within a model formula, such as `log(dose + 1)`.

A saved fit stores its expressions as text, so they are interpreted here, never by `eval`. They can
hold only columns, constants, and the operators and functions below.
"""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from zshrink.errors import InputError

# What a function learns from the fitted rows, such as a spline's knots, by the call's source text.
type TransformStates = dict[str, dict[str, Any]]

MAX_BASIS_SIZE = 30
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ELEMENTWISE: dict[str, Callable[[Any], Any]] = {
    "I": lambda values: values,
    **{name: getattr(np, name) for name in ("abs", "exp", "log", "log2", "log10", "log1p", "sqrt")},
}
_STATEFUL = ("center", "scale", "poly", "bs", "cr")


def find_names(node: ast.expr) -> list[str]:
    """The variable names in an expression, in order, with repeats."""
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.Call):
        children = [*node.args, *(keyword.value for keyword in node.keywords)]
    else:
        children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return [name for child in children for name in find_names(child)]


def evaluate_expression(node: ast.expr, columns: Mapping[str, Any], states: TransformStates) -> Any:
    """The value of an expression: one column, or a matrix for a spline or polynomial.

    A function that has no entry in `states` adds one.
    """

    def evaluate_child(child: ast.expr) -> Any:
        return evaluate_expression(child, columns, states)

    def evaluate_number(child: ast.expr) -> np.ndarray:
        return np.asarray(evaluate_child(child), dtype=float)

    match node:
        case ast.Name(name):
            return columns[name]
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items):
            return [evaluate_child(item) for item in items]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](evaluate_number(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](evaluate_number(left), evaluate_number(right))
        case ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            first, second = evaluate_child(left), evaluate_child(right)
            for levels, value in ((first, second), (second, first)):
                if isinstance(value, str) and value not in getattr(levels, "categories", ()):
                    raise InputError(f"{value!r} is not a level of the column")
            return _OPERATORS[type(op)](first, second)
        case ast.Call(function, arguments, keywords):
            name = ast.unparse(function).removeprefix("np.")
            if name in _ELEMENTWISE and len(arguments) == 1 and not keywords:
                return _ELEMENTWISE[name](evaluate_number(arguments[0]))
            if name in _STATEFUL and arguments:
                return _apply_transform(
                    name,
                    evaluate_number(arguments[0]),
                    [evaluate_child(argument) for argument in arguments[1:]],
                    {str(keyword.arg): evaluate_child(keyword.value) for keyword in keywords},
                    states.setdefault(ast.unparse(node), {}),
                )
            if name in _ELEMENTWISE or name in _STATEFUL:
                raise InputError(f"{name} needs one column as its argument")
            listed = ", ".join(["C", *_ELEMENTWISE, *_STATEFUL])
            raise InputError(f"{name} is not among the functions of a formula ({listed})")
    raise InputError("a formula can hold only columns, constants, arithmetic and comparisons")


def _apply_transform(
    name: str, x: np.ndarray, arguments: list[Any], keywords: dict[str, Any], state: dict[str, Any]
) -> np.ndarray:
    """Call a stateful transform of formulaic, and keep `state` in a form that JSON can hold."""
    from formulaic.transforms import TRANSFORMS  # slow to import

    sizes = [*arguments[:1], keywords.get("df"), keywords.get("degree")]
    if name in ("poly", "bs", "cr") and max(size or 0 for size in sizes) > MAX_BASIS_SIZE:
        raise InputError(f"df and degree can be at most {MAX_BASIS_SIZE}")
    if name == "poly" and not state and max(size or 1 for size in sizes) >= np.unique(x).size:
        raise InputError("the degree must be below the number of distinct values")
    if name == "cr":  # otherwise the basis is collinear with the intercept
        keywords = {"constraints": "center"} | keywords
    restored = {key: _restore_value(value) for key, value in state.items()}
    result = TRANSFORMS[name](x, *arguments, **keywords, _state=restored)
    state.update({key: _serialize_value(value) for key, value in restored.items()})
    if isinstance(result, dict):
        return np.column_stack(list(result.values()))
    # Orthonormal polynomials shrink with the row count. Unit variance suits a prior per unit.
    return np.asarray(result) * np.sqrt(restored.get("norms2", [1])[0])


def _serialize_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): float(item) for key, item in value.items()}
    return np.asarray(value).tolist()


def _restore_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {int(key): item for key, item in value.items()}
    return np.array(value) if np.ndim(value) == 2 else value
