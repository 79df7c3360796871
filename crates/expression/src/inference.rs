//! Works out an expression's type from those of the columns, and refuses arithmetic on text.

use anyhow::{Result, bail};
use minijinja::Value;
use minijinja::value::ValueKind;

use crate::decimal::scale_of;
use crate::tree::{Form, Node, Operator};
use crate::value::as_exact;
use crate::{Range, Type};

/// `known` gives the type of a node that names a column or a variable.
pub fn infer(node: &Node, known: &dyn Fn(&Node) -> Option<Type>) -> Result<Type> {
    if let Some(known) = known(node) {
        return Ok(known);
    }
    let types =
        node.operands.iter().map(|operand| infer(operand, known)).collect::<Result<Vec<_>>>()?;
    let operand = |at: usize| types[at].clone();
    Ok(match &node.form {
        Form::Literal(value) => of_literal(value),
        Form::Variable(_) => Type::Unknown,
        Form::Member => types[0].item(),
        Form::Slice => match operand(0) {
            same @ (Type::List(_) | Type::Unknown) => same,
            Type::Json => Type::Unknown,
            _ => Type::Text,
        },
        Form::Not | Form::Compare(_) | Form::Test(_) => Type::Boolean,
        Form::Negate => arithmetic(Operator::Subtract, &Type::Boolean, &types[0], 0)?,
        Form::And | Form::Or => match (operand(0), operand(1)) {
            // `and` gives its left side only if that is false.
            (_, Type::Boolean) if matches!(node.form, Form::And) => Type::Boolean,
            // With a flag, `price > 5 or vip` is a condition like any other.
            (Type::Boolean, Type::Integer { range: Range::Flag, .. })
            | (Type::Integer { range: Range::Flag, .. }, Type::Boolean) => Type::Boolean,
            (left, right) => left.or(right),
        },
        Form::Concat => Type::Text,
        Form::Arithmetic(operator) => {
            let repeats = node.operands.iter().any(|operand| operand.as_text().is_some());
            match operator {
                Operator::Multiply if repeats => Type::Text,
                _ => arithmetic(*operator, &types[0], &types[1], 1)?,
            }
        }
        Form::If => operand(1).or(operand(2)),
        Form::Filter(call) => filter(&call.name, operand(0), &node.operands[1..], &types[1..]),
        Form::Function(call) if call.name == "range" => Type::List(Type::INTEGER.into()),
        Form::Function(_) | Form::Map => Type::Json,
        Form::List => Type::List(types.into_iter().fold(Type::Null, Type::or).into()),
    })
}

fn of_literal(value: &Value) -> Type {
    match (as_exact(value), value.kind()) {
        (Some(exact), _) => Type::Fraction { whole: exact.whole_digits(), scale: exact.scale() },
        (_, ValueKind::Bool) => Type::Boolean,
        (_, ValueKind::String) => Type::Text,
        (_, ValueKind::Number) if value.is_integer() => Type::Integer {
            digits: value.to_string().len() as i64,
            range: if value.as_i64().is_some() { Range::Natural } else { Range::Unsigned },
        },
        (_, ValueKind::Number) => Type::Double,
        _ => Type::Null,
    }
}

/// `carry` is how many digits a sum or difference may gain.
fn arithmetic(operator: Operator, left: &Type, right: &Type, carry: i64) -> Result<Type> {
    let is_open = |side: &Type| matches!(side, Type::Unknown | Type::Json | Type::Null);
    Ok(match (operator, left, right) {
        (Operator::Add, Type::List(_), Type::List(_)) => left.clone().or(right.clone()),
        (Operator::Multiply, list @ Type::List(_), _)
        | (Operator::Multiply, _, list @ Type::List(_)) => list.clone(),
        (Operator::Add, ..) if left.is_text() && right.is_text() => Type::Text,
        (Operator::Add, ..)
            if !left.is_number() && !right.is_number() && (is_open(left) || is_open(right)) =>
        {
            Type::Unknown
        }
        _ if [left, right].iter().any(|side| !side.is_number() && !is_open(side)) => bail!(
            "`{}` needs numbers, and is given text, a date or a list. \
             Read text as a number with `| number`, or join text with `~`",
            operator.symbol()
        ),
        _ => match left.digits().zip(right.digits()) {
            Some((one, other)) => {
                exact(operator, left.widest_exact(right, 0, 0), one, other, carry)
            }
            None => Type::Double,
        },
    })
}

/// `kind` is the wider of the operands' kinds, and `left` and `right` are their digits.
fn exact(operator: Operator, kind: Type, left: (i64, i64), right: (i64, i64), carry: i64) -> Type {
    let whole = match operator {
        Operator::Add | Operator::Subtract => left.0.max(right.0) + carry,
        Operator::Multiply => left.0 + right.0,
        Operator::Divide | Operator::FloorDivide => left.0 + right.1,
        Operator::Remainder => left.0.min(right.0),
        Operator::Power => 19,
    };
    let scale = scale_of(operator, left.1, right.1);
    match (operator, &kind) {
        (Operator::Divide, Type::Integer { .. }) => Type::Fraction { whole, scale },
        (Operator::Subtract, Type::Integer { .. }) => {
            Type::Integer { digits: whole, range: Range::Signed }
        }
        (Operator::Power, Type::Fraction { .. } | Type::Decimal { .. }) => Type::Double,
        _ => kind.widest_exact(&kind, whole, scale),
    }
}

fn filter(name: &str, subject: Type, arguments: &[Node], types: &[Type]) -> Type {
    let list = |item: Type| Type::List(item.into());
    match name {
        "capitalize" | "e" | "escape" | "format" | "indent" | "join" | "lower" | "pinyin"
        | "pprint" => Type::Text,
        "replace" | "safe" | "string" | "title" | "trim" | "upper" => Type::Text,
        "completions" | "lines" | "split" => list(Type::Text),
        "int" if matches!(subject, Type::Integer { .. }) => subject,
        "int" => Type::INTEGER,
        "count" | "length" => Type::COUNT,
        "float" | "number" => Type::Double,
        "bool" => Type::Boolean,
        "fromjson" => Type::Json,
        "default" | "d" => subject.or(types.first().cloned().unwrap_or(Type::Text)),
        "abs" | "round" if !subject.is_number() => Type::Double,
        "abs" => subject,
        "round" => {
            let Some((whole, scale)) = subject.digits() else { return subject };
            let places = arguments.first().map_or(Some(0), |places| match places.form {
                Form::Negate => places.operands[0].as_literal().map(|_| 0),
                _ => places.as_literal()?.as_i64(),
            });
            let rounded = places.unwrap_or(scale).min(scale);
            subject.widest_exact(&subject, whole + i64::from(rounded < scale), rounded)
        }
        "first" | "last" | "max" | "min" => subject.item(),
        "sum" => {
            arithmetic(Operator::Add, &subject.item(), &Type::Boolean, 1).unwrap_or(Type::Double)
        }
        "reverse" if subject.is_text() => Type::Text,
        "list" | "reject" | "rejectattr" | "reverse" | "select" | "selectattr" | "sort"
        | "unique" => list(subject.item()),
        "chain" => types.iter().cloned().fold(subject, Type::or),
        "map" => match arguments.first().and_then(Node::as_text) {
            Some(each) => list(filter(each, subject.item(), &arguments[1..], &types[1..])),
            None => Type::Unknown,
        },
        _ => Type::Unknown,
    }
}
