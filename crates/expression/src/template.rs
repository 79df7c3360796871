//! Routing keys.

use std::fmt::{self, Write};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use minijinja::machinery::ast::{Expr, Stmt};
use minijinja::{Value, context};
use rowrelay_schema::Schema;
use serde::Deserialize;

use crate::evaluate::Scope;
use crate::tree::Node;
use crate::value::{is_null, text};
use crate::{omission, parse, vocabulary};

/// Far above what RabbitMQ takes. It only keeps a loop from filling the memory.
const LONGEST: usize = 1 << 16;

/// A routing key. A value is always one word of it, whatever the value holds.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Template {
    parts: Arc<[Part]>,
    /// Every expression in `parts`, for the checks.
    expressions: Arc<[Node]>,
}

enum Part {
    Text(String),
    Word(Node),
    Set { name: String, value: Node },
    If { condition: Node, then: Vec<Part>, otherwise: Vec<Part> },
    For { name: String, items: Node, body: Vec<Part>, otherwise: Vec<Part> },
}

impl Template {
    /// Fails on a column that this table lacks, or on arithmetic that its type does not allow.
    pub fn check_facts(&self, schema: &Schema) -> Result<()> {
        self.expressions.iter().try_for_each(|tree| vocabulary::check_columns(tree, schema))
    }

    /// Whether it reads `old` or `changed`, which an outbox row without a payload cannot tell.
    pub fn reads_old_values(&self) -> bool {
        self.expressions.iter().any(|tree| vocabulary::reads(tree, &["old", "changed"]))
    }

    pub(crate) fn render(&self, variable: &dyn Fn(&str) -> Option<Value>) -> Result<String> {
        let mut rendering = Rendering { variable, locals: Vec::new(), key: String::new() };
        rendering.write(&self.parts)?;
        Ok(rendering.key)
    }
}

struct Rendering<'a> {
    variable: &'a dyn Fn(&str) -> Option<Value>,
    locals: Vec<(&'a str, Value)>,
    key: String,
}

impl<'a> Rendering<'a> {
    fn write(&mut self, parts: &'a [Part]) -> Result<()> {
        for part in parts {
            ensure!(self.key.len() <= LONGEST, "the routing key is over 255 bytes");
            match part {
                Part::Text(text) => self.key.push_str(text),
                Part::Word(node) => self.write_word(&self.evaluate(node)?)?,
                Part::Set { name, value } => self.locals.push((name, self.evaluate(value)?)),
                Part::If { condition, then, otherwise } => {
                    self.write(if self.evaluate(condition)?.is_true() { then } else { otherwise })?;
                }
                Part::For { name, items, body, otherwise } => {
                    let items = Vec::from_iter(self.evaluate(items)?.try_iter()?);
                    let (length, outer) = (items.len(), self.locals.len());
                    for (index, item) in (1..).zip(items) {
                        let place = context! { index, index0 => index - 1, length, first => index == 1, last => index == length };
                        self.locals.extend([(name.as_str(), item), ("loop", place)]);
                        self.write(body)?;
                        self.locals.truncate(outer);
                    }
                    self.write(if length == 0 { otherwise } else { &[] })?;
                }
            }
        }
        Ok(())
    }

    fn write_word(&mut self, value: &Value) -> fmt::Result {
        if is_null(value) {
            return Ok(());
        }
        text(value).chars().try_for_each(|character| match character {
            '%' | '.' | '*' | '#' => write!(self.key, "%{:X}", u32::from(character)),
            _ => self.key.write_char(character),
        })
    }

    fn evaluate(&self, node: &Node) -> Result<Value> {
        let variable = |name: &str| match self.locals.iter().rfind(|(local, _)| *local == name) {
            Some((_, value)) => Some(value.clone()),
            None => (self.variable)(name),
        };
        // A delete may come with no row, and must still be routed.
        Scope { variable: &variable, needs_columns: false }.evaluate(node)
    }
}

struct Reading<'a> {
    source: &'a str,
    locals: Vec<String>,
    /// The locals that were set to an `if` with no `else`.
    omitting: Vec<String>,
    expressions: Vec<Node>,
}

impl Reading<'_> {
    fn parts(&mut self, statements: &[Stmt]) -> Result<Vec<Part>> {
        statements.iter().map(|statement| self.part(statement)).collect()
    }

    fn part(&mut self, statement: &Stmt) -> Result<Part> {
        Ok(match statement {
            Stmt::EmitRaw(text) if text.raw.contains(['{', '}']) => bail!(
                "the braces in `{}` stand for nothing; a value goes in double braces, as in `{{{{ table }}}}`",
                text.raw
            ),
            Stmt::EmitRaw(text) => Part::Text(text.raw.to_owned()),
            Stmt::EmitExpr(emit) => Part::Word(self.expression(&emit.expr)?),
            Stmt::Set(set) => {
                let (value, name) = (self.expression(&set.expr)?, self.local(&set.target)?);
                if omission::may_omit(&value, &self.omitting) {
                    self.omitting.push(name.clone());
                }
                Part::Set { name, value }
            }
            Stmt::IfCond(choice) => Part::If {
                condition: self.expression(&choice.expr)?,
                then: self.parts(&choice.true_body)?,
                otherwise: self.parts(&choice.false_body)?,
            },
            Stmt::ForLoop(each) if each.filter_expr.is_none() && !each.recursive => {
                let (items, outer) = (self.expression(&each.iter)?, self.locals.len());
                self.locals.push("loop".to_owned());
                let (name, body) = (self.local(&each.target)?, self.parts(&each.body)?);
                self.locals.truncate(outer);
                Part::For { name, items, body, otherwise: self.parts(&each.else_body)? }
            }
            _ => bail!("the only statements of a routing key are `if`, `set` and a plain `for`"),
        })
    }

    fn expression(&mut self, expression: &Expr) -> Result<Node> {
        let tree = parse::lower(expression, self.source, &self.omitting)?;
        vocabulary::check_names(&tree, &self.locals)?;
        self.expressions.push(tree.clone());
        Ok(tree)
    }

    fn local(&mut self, target: &Expr) -> Result<String> {
        let Expr::Var(variable) = target else { bail!("`set` and `for` take one name") };
        self.locals.push(variable.id.to_owned());
        Ok(variable.id.to_owned())
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Template, String> {
        let mut reading = Reading {
            source: &source,
            locals: Vec::new(),
            omitting: Vec::new(),
            expressions: Vec::new(),
        };
        let parts = parse::template(&source).and_then(|parsed| match &parsed {
            Stmt::Template(template) => reading.parts(&template.children),
            other => reading.parts(std::slice::from_ref(other)),
        });
        let parts = parts.map_err(|error| format!("bad template: {error}"))?;
        Ok(Template { parts: parts.into(), expressions: reading.expressions.into() })
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Template").finish_non_exhaustive()
    }
}
