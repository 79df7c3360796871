//! From minijinja's syntax tree to ours.

use anyhow::{Result, bail, ensure};
use minijinja::Value;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind};

use crate::decimal::Decimal;
use crate::tree::{Call, Form, Node, Operator, Relation};
use crate::{filters, mistakes, omission};

/// Everything that reads a tree recurses, and minijinja does not bound a chain such as `a + a + …`.
const DEEPEST: usize = 150;

pub fn expression(source: &str) -> Result<Node> {
    tree_of(source).map_err(|error| mistakes::find(source).map_or(error, anyhow::Error::msg))
}

fn tree_of(source: &str) -> Result<Node> {
    // minijinja panics on what follows a stray `}}`. Inside brackets it is a syntax error.
    if source.contains("}}") {
        template(&format!("{{{{ ({source}) }}}}"))?;
    }
    lower(&minijinja::machinery::parse_expr(source)?, source, &[])
}

pub fn template(source: &str) -> Result<ast::Stmt<'_>> {
    Ok(minijinja::machinery::parse(source, "text", Default::default(), Default::default())?)
}

/// `source` is the text that `expression` was parsed from. `omitting` are the variables that may
/// hold what a missing `else` leaves.
pub fn lower(expression: &Expr, source: &str, omitting: &[String]) -> Result<Node> {
    let mut tree = Lowering { source, depth: 0 }.node(expression)?;
    omission::fill(&mut tree, omitting);
    Ok(tree)
}

#[derive(Clone, Copy)]
struct Lowering<'a> {
    source: &'a str,
    depth: usize,
}

impl Lowering<'_> {
    fn node(mut self, expression: &Expr) -> Result<Node> {
        self.depth += 1;
        ensure!(self.depth <= DEEPEST, "it is nested more than {DEEPEST} deep");
        let optional = |operand: &Option<Expr>| match operand {
            Some(operand) => self.node(operand),
            None => Ok(Node::literal(())),
        };
        let (form, operands) = match expression {
            Expr::Var(variable) => (Form::Variable(variable.id.to_owned()), Vec::new()),
            Expr::Const(constant) => (Form::Literal(self.literal(constant)), Vec::new()),
            Expr::GetAttr(get) => {
                (Form::Member, vec![self.node(&get.expr)?, Node::literal(get.name)])
            }
            Expr::GetItem(get) => (Form::Member, self.nodes([&get.expr, &get.subscript_expr])?),
            Expr::Slice(slice) => {
                let [start, stop, step] = [&slice.start, &slice.stop, &slice.step].map(optional);
                (Form::Slice, vec![self.node(&slice.expr)?, start?, stop?, step?])
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => (Form::Not, self.nodes([&unary.expr])?),
                UnaryOpKind::Neg => (Form::Negate, self.nodes([&unary.expr])?),
            },
            Expr::BinOp(binary) => {
                (binary_form(binary.op), self.nodes([&binary.left, &binary.right])?)
            }
            Expr::Compare(chain) => return self.chain(chain),
            Expr::IfExpr(choice) => {
                let mut operands = self.nodes([&choice.test_expr, &choice.true_expr])?;
                operands.push(match &choice.false_expr {
                    Some(otherwise) => self.node(otherwise)?,
                    None => Node::literal(Value::UNDEFINED),
                });
                (Form::If, operands)
            }
            Expr::Filter(filter) => {
                return self.call(Form::Filter, filter.name, filter.expr.as_ref(), &filter.args);
            }
            Expr::Test(test) => {
                return self.call(Form::Test, test.name, Some(&test.expr), &test.args);
            }
            Expr::Call(call) => match &call.expr {
                Expr::Var(function) => {
                    return self.call(Form::Function, function.id, None, &call.args);
                }
                _ => bail!("values have no methods; use a filter, as in `name | upper`"),
            },
            Expr::List(list) => (Form::List, self.nodes(&list.items)?),
            Expr::Map(map) => {
                let pairs = map.keys.iter().zip(&map.values);
                (Form::Map, self.nodes(pairs.flat_map(|(key, value)| [key, value]))?)
            }
        };
        Ok(Node { form, operands })
    }

    fn nodes<'e>(self, expressions: impl IntoIterator<Item = &'e Expr<'e>>) -> Result<Vec<Node>> {
        expressions.into_iter().map(|expression| self.node(expression)).collect()
    }

    /// As in MySQL, `1.10` is exact and has two places, and `1.1e0` is a double. Only the text tells.
    fn literal(self, constant: &ast::Spanned<ast::Const>) -> Value {
        let (value, span) = (&constant.value, constant.span());
        let text = self.source.get(span.start_offset as usize..span.end_offset as usize);
        let text = text.filter(|_| value.is_number() && !value.is_integer());
        let exact = text.and_then(|text| Decimal::of_literal(&text.replace('_', "")));
        exact.map_or_else(|| value.clone(), Value::from_object)
    }

    /// `a < b < c` is `a < b and b < c`.
    fn chain(self, chain: &ast::Compare) -> Result<Node> {
        ensure!(chain.ops.len() <= DEEPEST, "it chains more than {DEEPEST} comparisons");
        let (mut left, mut all) = (self.node(&chain.expr)?, Node::literal(true));
        for link in &chain.ops {
            let relation = match link.op {
                CompareOpKind::Eq => Relation::Equal,
                CompareOpKind::Ne => Relation::Unequal,
                CompareOpKind::Lt => Relation::Less,
                CompareOpKind::Lte => Relation::AtMost,
                CompareOpKind::Gt => Relation::Greater,
                CompareOpKind::Gte => Relation::AtLeast,
                CompareOpKind::In | CompareOpKind::NotIn => Relation::In,
            };
            let right = self.node(&link.expr)?;
            let mut comparison = Node::new(Form::Compare(relation), [left, right.clone()]);
            if matches!(link.op, CompareOpKind::NotIn) {
                comparison = Node::new(Form::Not, [comparison]);
            }
            (left, all) = (right, Node::new(Form::And, [all, comparison]));
        }
        Ok(all)
    }

    fn call(
        self,
        form: fn(Call) -> Form,
        name: &str,
        subject: Option<&Expr>,
        arguments: &[CallArg],
    ) -> Result<Node> {
        let mut call = Call { name: name.to_owned(), keywords: Vec::new() };
        let mut operands = Vec::from_iter(subject.map(|subject| self.node(subject)).transpose()?);
        for argument in arguments {
            operands.push(match argument {
                CallArg::Pos(value) => self.node(value)?,
                CallArg::Kwarg(keyword, value) => {
                    call.keywords.push((*keyword).to_owned());
                    self.node(value)?
                }
                _ => bail!("write out the arguments of `{name}`, without `*`"),
            });
        }
        let node = Node::new(form(call), operands);
        filters::check(&node)?;
        Ok(node)
    }
}

fn binary_form(kind: BinOpKind) -> Form {
    match kind {
        BinOpKind::Eq => Form::Compare(Relation::Equal),
        BinOpKind::Ne => Form::Compare(Relation::Unequal),
        BinOpKind::Lt => Form::Compare(Relation::Less),
        BinOpKind::Lte => Form::Compare(Relation::AtMost),
        BinOpKind::Gt => Form::Compare(Relation::Greater),
        BinOpKind::Gte => Form::Compare(Relation::AtLeast),
        BinOpKind::In => Form::Compare(Relation::In),
        BinOpKind::ScAnd => Form::And,
        BinOpKind::ScOr => Form::Or,
        BinOpKind::Concat => Form::Concat,
        BinOpKind::Add => Form::Arithmetic(Operator::Add),
        BinOpKind::Sub => Form::Arithmetic(Operator::Subtract),
        BinOpKind::Mul => Form::Arithmetic(Operator::Multiply),
        BinOpKind::Div => Form::Arithmetic(Operator::Divide),
        BinOpKind::FloorDiv => Form::Arithmetic(Operator::FloorDivide),
        BinOpKind::Rem => Form::Arithmetic(Operator::Remainder),
        BinOpKind::Pow => Form::Arithmetic(Operator::Power),
    }
}
