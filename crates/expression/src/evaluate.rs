//! Evaluates a tree.

use anyhow::{Context, Result, bail, ensure};
use minijinja::Value;
use minijinja::value::Kwargs;

use crate::tree::{Call, Form, Node};
use crate::value::{describe, is_list, is_null, null, plain, text};
use crate::{arithmetic, comparison, filters};

/// The variables that an expression can read.
pub struct Scope<'a> {
    pub variable: &'a dyn Fn(&str) -> Option<Value>,
    /// Whether it is an error to read a column that the row lacks, such as one that was dropped.
    pub needs_columns: bool,
}

impl Scope<'_> {
    pub fn evaluate(&self, node: &Node) -> Result<Value> {
        let operand = |at: usize| self.evaluate(&node.operands[at]);
        let all = || node.operands.iter().map(|operand| self.evaluate(operand));
        Ok(match &node.form {
            Form::Literal(value) => value.clone(),
            Form::Variable(name) => {
                self.present(name, (self.variable)(name).unwrap_or_default())?
            }
            Form::Member => {
                let found = member(&operand(0)?, operand(1)?);
                match node.as_column() {
                    Some((_, column)) => self.present(column, found)?,
                    None => found,
                }
            }
            Form::Slice => slice(&operand(0)?, [operand(1)?, operand(2)?, operand(3)?])?,
            Form::Not => (!operand(0)?.is_true()).into(),
            Form::Negate => arithmetic::negate(&operand(0)?)?,
            Form::And | Form::Or => {
                let first = operand(0)?;
                if first.is_true() == matches!(node.form, Form::Or) { first } else { operand(1)? }
            }
            Form::Concat => match (operand(0)?, operand(1)?) {
                (left, right) if is_null(&left) || is_null(&right) => null(),
                (left, right) => [text(&left), text(&right)].concat().into(),
            },
            Form::Arithmetic(operator) => arithmetic::apply(*operator, &operand(0)?, &operand(1)?)?,
            Form::Compare(relation) => {
                comparison::holds(*relation, &operand(0)?, &operand(1)?)?.into()
            }
            Form::If => operand(if operand(0)?.is_true() { 1 } else { 2 })?,
            Form::Filter(call) => {
                let arguments = self.arguments(call, node)?;
                // A `none` that is written out leaves an argument at its default.
                let mut given = arguments.iter().zip(&node.operands).skip(1);
                if given.any(|(value, node)| is_null(value) && node.as_literal().is_none())
                    && !filters::takes_null_arguments(&call.name)
                {
                    return Ok(null());
                }
                filters::apply(&call.name, arguments)
                    .with_context(|| format!("filter `{}`", call.name))?
            }
            Form::Test(call) => filters::test(&call.name, self.arguments(call, node)?)?.into(),
            Form::Function(call) => filters::call(&call.name, &self.arguments(call, node)?)?,
            Form::List => all().collect::<Result<Vec<_>>>()?.into(),
            Form::Map => {
                let values = all().collect::<Result<Vec<_>>>()?;
                values.chunks(2).map(|pair| (plain(pair[0].clone()), pair[1].clone())).collect()
            }
        })
    }

    fn present(&self, name: &str, value: Value) -> Result<Value> {
        ensure!(!self.needs_columns || !value.is_undefined(), "the row has no column `{name}`");
        Ok(value)
    }

    /// The operands as minijinja takes them, with the named ones gathered at the end.
    pub fn arguments(&self, call: &Call, node: &Node) -> Result<Vec<Value>> {
        let scope = Scope { needs_columns: self.needs_columns && !call.expects_absence(), ..*self };
        let mut values =
            node.operands.iter().map(|node| scope.evaluate(node)).collect::<Result<Vec<_>>>()?;
        if !call.keywords.is_empty() {
            let named = values.split_off(values.len() - call.keywords.len());
            values.push(
                Kwargs::from_iter(call.keywords.iter().map(String::as_str).zip(named)).into(),
            );
        }
        Ok(values)
    }
}

fn member(of: &Value, key: Value) -> Value {
    of.get_item(&plain(key)).unwrap_or_default()
}

/// As in Python.
fn slice(subject: &Value, bounds: [Value; 3]) -> Result<Value> {
    if is_null(subject) {
        return Ok(null());
    }
    let subject = plain(subject.clone());
    if let Some(text) = subject.as_str() {
        return Ok(String::from_iter(pick(text.chars().collect(), bounds)?).into());
    }
    ensure!(is_list(&subject), "{} cannot be sliced", describe(&subject));
    Ok(pick(subject.try_iter()?.collect(), bounds)?.into())
}

fn pick<T>(mut items: Vec<T>, bounds: [Value; 3]) -> Result<Vec<T>> {
    let [start, stop, step] = bounds.map(|bound| match plain(bound) {
        bound if is_null(&bound) => Ok(None),
        bound => bound.as_i64().map(Some).context("the bounds of a slice are whole numbers"),
    });
    let (length, step) = (items.len() as i64, step?.unwrap_or(1));
    match step {
        0 => bail!("the step of a slice cannot be 0"),
        ..0 => items.reverse(),
        _ => {}
    }
    let position = |bound: i64| {
        let from_start = if bound < 0 { bound + length } else { bound };
        let walked = if step < 0 { (length - 1).saturating_sub(from_start) } else { from_start };
        walked.clamp(0, length) as usize
    };
    let (start, stop) = (start?.map_or(0, position), stop?.map_or(items.len(), position));
    Ok(items.into_iter().take(stop).skip(start).step_by(step.unsigned_abs() as usize).collect())
}
