//! Tells whether release 0.1 may have computed a field otherwise, so that only such indices are rebuilt.
//!
//! That release took a DECIMAL for text and NULL for the word `None`, and did all arithmetic with
//! fractions in doubles.

use bigdecimal::BigDecimal;
use rowrelay_schema::Schema;

use crate::Type;
use crate::field::column;
use crate::inference::infer;
use crate::tree::{Form, Node, Operator, Relation};
use crate::value::{as_exact, is_null};

pub fn differs(tree: &Node, schema: &Schema) -> bool {
    Review { schema, guarded: Vec::new() }.differs(tree)
}

struct Review<'a> {
    schema: &'a Schema,
    /// The columns that an enclosing condition has shown not to be NULL.
    guarded: Vec<&'a str>,
}

impl<'a> Review<'a> {
    fn differs(&self, node: &'a Node) -> bool {
        let within = |(at, operand): (usize, &'a Node)| match (&node.form, &operand.form) {
            // In `a > 1 and b or c`, the `false` that `and` may give never shows.
            (Form::Or, Form::And)
                if at == 0
                    && self.type_of(&operand.operands[0]) == Type::Boolean
                    && self.type_of(node) != Type::Boolean =>
            {
                let mut sides = operand.operands.iter().enumerate();
                sides.any(|(at, side)| self.at_operand(operand, at).differs(side))
            }
            _ => self.at_operand(node, at).differs(operand),
        };
        self.meets_null(node)
            || self.miscounts(node)
            || node.operands.iter().enumerate().any(within)
    }

    /// Whether a NULL may reach an operation that mishandled it.
    fn meets_null(&self, node: &'a Node) -> bool {
        let any = |operands: &'a [Node]| operands.iter().any(|operand| self.may_be_null(operand));
        let operands = &node.operands[..];
        match &node.form {
            Form::Concat | Form::Arithmetic(_) | Form::Negate => any(operands),
            Form::Member | Form::Slice => any(&operands[..1]),
            Form::Compare(Relation::In) => any(&operands[1..]),
            Form::Compare(Relation::Greater | Relation::AtLeast) => {
                operands[1].as_variable().is_none() && any(&operands[1..])
            }
            Form::Filter(call) => match call.name.as_str() {
                "pinyin" => false,
                "default" | "d" => operands.len() < 3 && any(&operands[..1]),
                "join" | "sum" | "min" | "map" if matches!(operands[0].form, Form::List) => {
                    any(&operands[0].operands)
                }
                _ => {
                    any(&operands[..1])
                        || operands[1..]
                            .iter()
                            .any(|node| node.as_literal().is_none() && self.may_be_null(node))
                }
            },
            _ => false,
        }
    }

    /// Whether a number or a moment may have been taken for text, rounded, or written in another form.
    fn miscounts(&self, node: &Node) -> bool {
        let types: Vec<_> = node.operands.iter().map(|operand| self.type_of(operand)).collect();
        let has_decimal = types.iter().any(|operand| matches!(operand, Type::Decimal { .. }))
            || types.iter().any(|operand| matches!(operand, Type::List(item) if matches!(**item, Type::Decimal { .. })));
        let has_moment = types.iter().any(|operand| matches!(operand, Type::DateTime { .. }));
        let is_inexact = |(operand, kind): (&Node, &Type)| {
            matches!(kind, Type::Fraction { .. }) && !is_a_double(operand)
        };
        match &node.form {
            Form::Arithmetic(Operator::Remainder) if self.may_be_negative(&node.operands[0]) => {
                true
            }
            Form::Arithmetic(_) | Form::Negate => {
                has_decimal
                    || (self.type_of(node) != Type::Double
                        && node.operands.iter().zip(&types).any(is_inexact))
            }
            Form::Compare(_) if has_moment => types[0] != types[1] && !types.contains(&Type::Null),
            Form::Compare(_) => {
                has_decimal
                    || (types.iter().any(Type::is_number) && types.iter().any(Type::is_text))
            }
            Form::Not => has_decimal,
            Form::And | Form::Or => {
                has_decimal || (types.contains(&Type::Boolean) && types[0] != types[1])
            }
            Form::If => {
                let are_alike = types[1] == types[2] || types[1..].contains(&Type::Null);
                matches!(types[0], Type::Decimal { .. }) || (has_decimal && !are_alike)
            }
            Form::Test(call) => has_decimal && call.name != "none",
            Form::Filter(call) => {
                let computes =
                    ["abs", "bool", "d", "default", "max", "min", "round", "sort", "sum"];
                has_decimal && computes.contains(&call.name.as_str())
            }
            _ => false,
        }
    }

    fn may_be_null(&self, node: &'a Node) -> bool {
        let operand = |at: usize| self.at_operand(node, at).may_be_null(&node.operands[at]);
        if let Some(column) = column(node, self.schema) {
            return column.nullable && !self.guarded.contains(&column.name.as_str());
        }
        match &node.form {
            Form::Literal(value) => is_null(value),
            Form::Member => self.type_of(node) == Type::Unknown,
            Form::Or => operand(1),
            Form::And => operand(0) || operand(1),
            Form::If => operand(1) || operand(2),
            Form::Filter(call) => call.name == "pinyin" && operand(0),
            // Any other gives NULL only for a NULL, which `meets_null` finds where it enters.
            _ => false,
        }
    }

    /// A key is taken to count upwards.
    fn may_be_negative(&self, node: &Node) -> bool {
        column(node, self.schema).is_none_or(|column| {
            !column.declared.contains("unsigned")
                && self.schema.key.iter().all(|key| key.name != column.name)
        })
    }

    /// What is known where an operand is evaluated, since `and`, `or` and `if` skip some.
    fn at_operand(&self, node: &'a Node, at: usize) -> Review<'a> {
        let mut guarded = self.guarded.clone();
        match (&node.form, at) {
            (Form::And | Form::If, 1) => guards(&node.operands[0], true, &mut guarded),
            (Form::Or, 1) | (Form::If, 2) => guards(&node.operands[0], false, &mut guarded),
            _ => {}
        }
        Review { schema: self.schema, guarded }
    }

    fn type_of(&self, node: &Node) -> Type {
        infer(node, &|node| column(node, self.schema).map(Type::of)).unwrap_or(Type::Unknown)
    }
}

/// Adds the columns that cannot be NULL if `condition` came out as `outcome`.
fn guards<'a>(condition: &'a Node, outcome: bool, guarded: &mut Vec<&'a str>) {
    let operands = &condition.operands;
    match (&condition.form, outcome) {
        (Form::Variable(name), true) => guarded.push(name),
        (Form::Not, _) => guards(&operands[0], !outcome, guarded),
        (Form::And, true) | (Form::Or, false) => {
            operands.iter().for_each(|side| guards(side, outcome, guarded))
        }
        (Form::Test(call), false) if call.name == "none" => {
            guarded.extend(operands[0].as_variable())
        }
        (
            Form::Compare(
                Relation::Less | Relation::AtMost | Relation::Greater | Relation::AtLeast,
            ),
            true,
        ) => {
            guarded.extend(operands.iter().filter_map(Node::as_variable));
        }
        _ => {}
    }
}

/// Whether it is a literal that a double holds exactly, such as `0.5`.
fn is_a_double(node: &Node) -> bool {
    let exact = node.as_literal().and_then(as_exact);
    exact.is_some_and(|exact| {
        BigDecimal::try_from(exact.to_double()).is_ok_and(|double| double == exact.value())
    })
}
