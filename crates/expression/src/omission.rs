//! An `if` with no `else`. What it leaves out is NULL, except where text is wanted: there it is
//! empty, as in minijinja, so that `name ~ (' (VIP)' if vip)` keeps the name.

use crate::tree::{Call, Form, Node, Operator};

/// The filters that take each operand as text.
const TEXT_FILTERS: [&str; 14] = [
    "capitalize",
    "e",
    "escape",
    "format",
    "indent",
    "lines",
    "lower",
    "replace",
    "safe",
    "split",
    "string",
    "title",
    "trim",
    "upper",
];

/// Puts empty text for each missing `else` that would be read as text. `locals` are the variables
/// of a template for which [`may_omit`] holds.
pub fn fill(node: &mut Node, locals: &[String]) {
    let operands = &mut node.operands[..];
    operands.iter_mut().for_each(|operand| fill(operand, locals));
    let is_for_text = |name: &str| TEXT_FILTERS.contains(&name);
    let maps_text = operands.get(1).and_then(Node::as_text).is_some_and(is_for_text);
    let texts = match &node.form {
        Form::Concat => operands,
        Form::Filter(call) if is_for_text(&call.name) => operands,
        Form::Filter(call) if call.name == "join" || (call.name == "map" && maps_text) => {
            return blank_items(&mut operands[0], locals);
        }
        _ => return,
    };
    texts.iter_mut().for_each(|text| blank(text, locals));
}

/// Whether its value may be what a missing `else` leaves.
pub fn may_omit(node: &Node, locals: &[String]) -> bool {
    match &node.form {
        Form::Literal(value) => value.is_undefined(),
        Form::Variable(name) => locals.contains(name),
        _ => node.operands.iter().skip(first_result(node)).any(|result| may_omit(result, locals)),
    }
}

/// From which operand on a node may pass one on unchanged.
fn first_result(node: &Node) -> usize {
    match &node.form {
        Form::And => 0,
        Form::If | Form::Or => 1,
        Form::Filter(call) if call.expects_absence() => 1,
        _ => node.operands.len(),
    }
}

fn blank(node: &mut Node, locals: &[String]) {
    match &node.form {
        Form::Literal(value) if value.is_undefined() => *node = Node::literal(""),
        Form::Variable(name) if locals.contains(name) => {
            let default = Call { name: "default".to_owned(), keywords: Vec::new() };
            *node = Node::new(Form::Filter(default), [node.clone()]);
        }
        _ => {
            let first = first_result(node);
            node.operands.iter_mut().skip(first).for_each(|result| blank(result, locals));
        }
    }
}

fn blank_items(list: &mut Node, locals: &[String]) {
    let first = match &list.form {
        Form::List => return list.operands.iter_mut().for_each(|item| blank(item, locals)),
        Form::Arithmetic(Operator::Add) => 0,
        Form::Filter(call)
            if ["chain", "list", "reverse", "sort", "unique"].contains(&&*call.name) =>
        {
            0
        }
        _ => first_result(list),
    };
    list.operands.iter_mut().skip(first).for_each(|part| blank_items(part, locals));
}
