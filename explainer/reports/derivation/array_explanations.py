"""The explanation that the user sees for each array identity, and for its proof by index."""

from collections.abc import Callable

from sympy import Add, Expr, Pow

from explainer.document import Role, Text, format_inline_list, format_text, join_texts
from explainer.symbolic.arrays import ArrayCall, MatrixProduct, get_shape
from explainer.symbolic.differentiation.identities import mask_array_operations
from explainer.symbolic.differentiation.steps import DerivationStep, IdentityUse
from explainer.symbolic.expressions import (
    TWO,
    Frac,
    IndexSum,
    MatrixTranspose,
    Neg,
    Variable,
    find_variables,
    iter_nodes_of_type,
    iter_subexpressions,
)
from explainer.symbolic.functions import FUNCTIONS, Call, make_call
from explainer.symbolic.matrix_algebra import multiply_matrices, transpose
from explainer.symbolic.simplify import count_nodes
from explainer.text_format import capitalize_first
lazy from explainer.symbolic.differentiation.index_notation import IDENTITY_MATRIX, make_entry

MAX_QUOTED_SIZE = 9  # expression nodes; a larger formula is described instead of quoted
_MAX_IDENTITY_COUNT = 3  # explained on one line

_IDENTITY_TEMPLATES = {
    "squared-norm": "{operation} adds up squares, and each square u² has derivative 2u.",
    "quadratic-form": "Product rule: {operand} appears twice in {operation}. The left one gives "
    "{left_term}, and the right one {right_term}.",
    "dot-product": "{operation} is linear in {operand}, so its gradient is the other factor.",
    "outer-product": "In {operation}, each entry of {operand} is multiplied by one entry from "
    "each side: an outer product.",
    "left-factor": "{operand} has {right} on its right, so multiply by {right_transpose} on the "
    "right.",
    "right-factor": "{operand} has {left} on its left, so multiply by {left_transpose} on the "
    "left.",
    "middle-factor": "Each neighbour of {operand} keeps its side, and is transposed.",
    "transpose": "The formula holds {operation}, so transpose the result.",
    "scalar-broadcast": "{operand} acts on every entry, so add up their derivatives.",
    "row-broadcast": "{operand} acts on every row, so add up the rows.",
    "entry-sum": "Each entry is one term of the sum.",
    "norm": "A length grows fastest along the array itself, at rate 1.",
    "norm1": "The 1-norm adds up absolute values, and |u| has derivative sign(u).",
    "trace": "The trace adds up the diagonal, so its own derivative is the identity matrix.",
    "trace-product": "tr(AB) is Σⱼ Σₖ Aⱼₖ Bₖⱼ, so the gradient for one factor is the other, "
    "transposed.",
    "det": "The gradient of det A is its matrix of cofactors, det(A) (A⁻¹)ᵀ.",
    "inv": "An inverse changes by −A⁻¹(dA)A⁻¹; going backwards transposes both factors.",
    "diag": "diag only moves entries to or from the diagonal, so move the gradient back.",
    "softmax": "A score raises its own probability and lowers the rest, so subtract the average "
    "derivative, weighted by the probabilities.",
    "logsumexp": "The gradient of logsumexp is softmax.",
}
_ENTRY_DERIVATIVE_EXPLANATIONS = {
    "softmax": "Quotient rule. The bottom always changes, and the top only if the indices agree.",
    "det": "Expand the determinant along that row: the entry is multiplied by its cofactor, "
    "which is the determinant times the mirrored entry of the inverse.",
    "inv": "Differentiate AA⁻¹ = I by the product rule, and solve for the change in A⁻¹.",
}


def _quote_operand(formula: Expr, fallback: str) -> Expr | str:
    return formula if count_nodes(formula) <= MAX_QUOTED_SIZE else fallback


def _describe_scalar_rules(formula: Expr, operand: Expr) -> str:
    """Return the derivatives of the functions and powers in `formula` that contain `operand`."""
    descriptions = [
        FUNCTIONS[node.function].explanation
        if isinstance(node, Call)
        else "the derivative of u² is 2u"
        if node.exp == TWO
        else "use the power rule"
        for node in iter_nodes_of_type([formula], Call | Pow)
        if operand in iter_subexpressions(node)
    ]
    return "; ".join(dict.fromkeys(descriptions))


def _explain_elementwise(use: IdentityUse) -> Text:
    """Return the explanation of an elementwise operation, or () if it has no call or power."""
    masked, operations = mask_array_operations(use.operation)
    placeholders = {operation: placeholder for placeholder, operation in operations.items()}
    if not (rules := _describe_scalar_rules(masked, placeholders.get(use.operand, use.operand))):
        return ()
    if get_shape(use.operation):
        return format_text("Entry by entry, {}.", rules)
    return format_text(
        "{}.", capitalize_first(rules) if rules.startswith(("the", "use")) else rules
    )


def _explain_identity(use: IdentityUse) -> Text:
    if use.rule == "elementwise":
        return _explain_elementwise(use)
    operation, operand = use.operation, use.operand
    fields = {
        "operation": _quote_operand(operation, "the product"),
        "operand": _quote_operand(operand, "the inside"),
    }
    if use.rule == "squared-norm":
        fields["operation"] = _quote_operand(operation, "A squared length")
    elif use.rule == "dot-product":
        fields["operation"] = _quote_operand(operation, "The product")
    elif use.rule == "quadratic-form":
        matrix = multiply_matrices(*operation.args[1:-1])
        fields["left_term"] = _quote_operand(multiply_matrices(matrix, operand), "one term")
        fields["right_term"] = _quote_operand(
            multiply_matrices(transpose(matrix), operand), "the other"
        )
    elif use.rule in ("left-factor", "right-factor"):
        is_left = use.rule == "left-factor"
        other = multiply_matrices(*(operation.args[1:] if is_left else operation.args[:-1]))
        if (text := _explain_matrix_vector_product(use, other)) is not None:
            return text
        side = "right" if is_left else "left"
        fields[side] = _quote_operand(other, "a factor")
        fields[f"{side}_transpose"] = _quote_operand(transpose(other), "its transpose")
    text = format_text(_IDENTITY_TEMPLATES[use.rule], **fields)
    if use.rule == "softmax" and len(get_shape(operand)) == 2:
        return join_texts([text, "The vectors of ones add up each row, and repeat its total."])
    return text


def _explain_matrix_vector_product(use: IdentityUse, other: Expr) -> Text | None:
    """Return the explanation for either factor of a product such as Wx, or None for any other."""
    if not all(isinstance(factor, Variable) for factor in (use.operand, other)):
        return None
    if len(get_shape(use.operation)) != 1:
        return None
    if use.rule == "left-factor":
        return format_text(
            "{weight} changes only entry j of {product}, by {input}.",
            weight=make_entry(use.operand, ("j", "k")),
            product=use.operation,
            input=make_entry(other, ("k",)),
        )
    return format_text(
        "{input} is multiplied by column j of {matrix}, so add down that column: that is "
        "{transpose}.",
        input=make_entry(use.operand, ("j",)),
        matrix=other,
        transpose=transpose(other),
    )


def _explain_identities(uses: tuple[IdentityUse, ...]) -> Text:
    """Return one sentence for each distinct identity in `uses` that changes the adjoint."""
    texts: dict[str, Text] = {}
    covered_operations = set()  # the explanation of an outer operation includes these
    for use in uses:
        if use.rule in ("row-sum", "entry-sum") or use.operation in covered_operations:
            continue
        if use.rule == "trace" and isinstance(use.operand, MatrixProduct):
            covered_operations.add(use.operand)
            use = use._replace(rule="trace-product")
        elif use.rule == "dot-product" and isinstance(use.operand, MatrixTranspose):
            covered_operations.add(use.operand)
            use = use._replace(operand=transpose(use.operand))
        if text := _explain_identity(use):
            texts.setdefault(use.rule, text)
    return join_texts(list(texts.values())[:_MAX_IDENTITY_COUNT])


def _explain_arithmetic(operation: Expr, variable: Variable) -> Text:
    """Return the explanation of a sum, difference, product or quotient that holds `variable`."""
    terms = operation.args if isinstance(operation, Add) else (operation,)
    quotients = iter_nodes_of_type([operation], Frac)
    if any(variable in find_variables(quotient.args[1]) for quotient in quotients):
        template = "Use the quotient rule."
    elif variable in terms:
        template = "{variable} is only added, so the gradient passes through unchanged."
    elif Neg(variable) in terms:
        template = "{variable} is subtracted, so the gradient changes its sign."
    else:
        template = "The derivative for {variable} comes from what {variable} is multiplied by."
    return format_text(template, variable=variable)


def _explain_array_chain(step: DerivationStep) -> Text:
    variable, *consumers = step.operands
    identity_text = _explain_identities(step.identities)
    if len(consumers) > 1:
        template = "{variable} is used in {consumers}, so add the gradients through each."
        if consumers[-1].role == Role.COST:
            template = "{variable} acts through {consumers} and also directly, so add the two."
            consumers.pop()
        introduction = format_text(
            template,
            variable=variable,
            consumers=format_inline_list(consumers) if len(consumers) <= 4 else "several places",
        )
        return join_texts([introduction, identity_text])
    operation = step.identities[0].operation if step.identities else variable
    identity_text = identity_text or _explain_arithmetic(operation, variable)
    if consumers[0].role == Role.COST:
        return identity_text
    return join_texts(
        [format_text("Chain rule, with {} as the link.", consumers[0]), identity_text]
    )


def _explain_row_sums(step: DerivationStep) -> Text:
    has_rows = any(use.rule == "row-sum" for use in step.identities)
    identity_text = _explain_identities(step.identities)
    if has_rows and identity_text:
        return format_text("Differentiate each row's term. Outside the sum: {}", identity_text)
    if has_rows:
        return format_text("Differentiate each row's term.")
    return identity_text or format_text(
        "The derivative for {variable} is what {variable} is multiplied by.",
        variable=step.operands[0],
    )


def _explain_log_softmax(step: DerivationStep) -> Text:
    probabilities, scores, *weights = step.operands
    indices = ("i", "j")[-len(scores.shape) :]
    exponential = make_call("exp", make_entry(scores, (*indices[:-1], "k")))
    return join_texts(
        [
            format_text(
                "Take the log of softmax: log {probability} is {score} minus {normalizer}, or "
                "logsumexp for short.",
                normalizer=make_call("log", IndexSum(exponential, Variable("k"))),
                probability=make_entry(probabilities, indices),
                score=make_entry(scores, indices),
            ),
            *(
                format_text(
                    "The entries of {} add up to 1."
                    if len(scores.shape) == 1
                    else "Each row of {} adds up to 1.",
                    weight,
                )
                for weight in weights
            ),
        ]
    )


def _describe_identity_entries(formula: Expr) -> Text:
    if IDENTITY_MATRIX not in find_variables(formula):
        return ()
    return format_text("An entry of {} is 1 if its indices agree, else 0.", IDENTITY_MATRIX)


def _explain_entry(step: DerivationStep) -> Text:
    consumer = step.operands[0]
    template = "Write out one entry of {}." if consumer.shape else "Write out {} entry by entry."
    return join_texts([format_text(template, consumer), _describe_identity_entries(step.after)])


def _explain_entry_derivative(step: DerivationStep) -> Text:
    entry, formula, entry_formula = step.operands
    variable = find_variables(entry)[0]
    functions = [
        call.function
        for call in iter_nodes_of_type([formula], ArrayCall)
        if call.operand == variable and call.function in _ENTRY_DERIVATIVE_EXPLANATIONS
    ]
    if functions:
        text: Text = (_ENTRY_DERIVATIVE_EXPLANATIONS[functions[0]],)
    else:
        has_terms = any(
            isinstance(node, IndexSum | Add) for node in iter_subexpressions(entry_formula)
        )
        rules = _describe_scalar_rules(entry_formula, variable)
        text = join_texts(
            [
                format_text("Only the terms with {} change.", entry) if has_terms else (),
                format_text("As for numbers, {}.", rules) if rules else (),
            ]
        ) or format_text("The derivative is what {} is multiplied by.", entry)
    return join_texts([text, _describe_identity_entries(step.after)])


ARRAY_EXPLAINERS: dict[str, str | Callable[[DerivationStep], Text]] = {
    "array-chain": _explain_array_chain,
    "array-rows": _explain_row_sums,
    "log-softmax": _explain_log_softmax,
    "known-adjoint": lambda step: format_text(
        "Put in {}, found above.",
        format_inline_list(step.operands) if len(step.operands) <= 3 else "the derivatives",
    ),
    "symmetric": lambda step: format_text(
        "{matrix} is symmetric, so {transpose} is {matrix}.",
        matrix=step.operands[0],
        transpose=transpose(step.operands[0]),
    ),
    "sign": "Move the minus sign into the bracket.",
    "entry": _explain_entry,
    "entry-derivative": _explain_entry_derivative,
    "entry-chain": lambda step: format_text(
        "Chain rule: add over every entry that {} changes.", step.operands[0]
    ),
    "stack": lambda step: (
        format_text("Collect these entries in the shape of {}.", step.operands[0])
        if step.operands[0].shape
        else format_text("The same, written with arrays.")
    ),
}
