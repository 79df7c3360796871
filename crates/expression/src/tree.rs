//! A parsed expression.

use minijinja::Value;

/// One operation, with its operands in the order in which they are written.
#[derive(Clone, Debug)]
pub struct Node {
    pub form: Form,
    pub operands: Vec<Node>,
}

/// What a [`Node`] does with its operands.
#[derive(Clone, Debug)]
pub enum Form {
    Literal(Value),
    Variable(String),
    /// Both `a.b` and `a['b']`.
    Member,
    /// The operands are the subject, start, stop and step.
    Slice,
    Not,
    Negate,
    And,
    Or,
    Concat,
    Arithmetic(Operator),
    Compare(Relation),
    /// The operands are the condition and the two results.
    If,
    /// The first operand is the subject.
    Filter(Call),
    /// The first operand is the subject.
    Test(Call),
    Function(Call),
    List,
    /// Keys and values alternate.
    Map,
}

/// The name of a filter, test or function.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    /// The names of the last operands, which were given as `name=value`.
    pub keywords: Vec<String>,
}

/// An arithmetic operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

/// A comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
}

impl Node {
    pub fn new(form: Form, operands: impl Into<Vec<Node>>) -> Node {
        Node { form, operands: operands.into() }
    }

    pub fn literal(value: impl Into<Value>) -> Node {
        Node::new(Form::Literal(value.into()), [])
    }

    /// This node and all below it.
    pub fn walk(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|node| pending.extend(node.operands.iter().rev()))
        })
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let Form::Literal(value) = &self.form { Some(value) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        self.as_literal()?.as_str()
    }

    pub fn as_variable(&self) -> Option<&str> {
        if let Form::Variable(name) = &self.form { Some(name) } else { None }
    }

    /// The variable and the column, if this is such as `row.price` or `old['price']`.
    pub fn as_column(&self) -> Option<(&str, &str)> {
        let (Form::Member, [of, name]) = (&self.form, &self.operands[..]) else { return None };
        of.as_variable().filter(|of| matches!(*of, "row" | "old")).zip(name.as_text())
    }
}

impl Call {
    /// Whether its purpose is to deal with a subject that is missing or NULL.
    pub fn expects_absence(&self) -> bool {
        matches!(self.name.as_str(), "default" | "d" | "defined" | "undefined")
    }
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        match self {
            Operator::Add => "+",
            Operator::Subtract => "-",
            Operator::Multiply => "*",
            Operator::Divide => "/",
            Operator::FloorDivide => "//",
            Operator::Remainder => "%",
            Operator::Power => "**",
        }
    }
}
