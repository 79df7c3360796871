//! Filters, tests and functions: minijinja's, taught about NULL and DECIMAL, and a few of our own.

mod lists;
mod numbers;
mod pinyin;

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use minijinja::{Environment, Error, ErrorKind, Value};
use rowrelay_change::Json;

use crate::comparison;
use crate::evaluate::Scope;
use crate::tree::{Form, Node};
use crate::value::{approximate, as_exact, is_null, null, plain};

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_debug(false);
    environment.add_filter("pinyin", pinyin::pinyin);
    environment.add_filter("completions", pinyin::completions);
    environment.add_filter("number", numbers::number);
    environment.add_filter("fromjson", from_json);
    // `select` and its kin look their tests up here.
    for (names, relation) in comparison::TESTS {
        for &name in names {
            environment.add_test(name, move |left: &Value, right: &Value| {
                comparison::holds(relation, left, right).map_err(|error| invalid(error.to_string()))
            });
        }
    }
    environment.add_test("none", |value: &Value| is_null(value));
    environment.add_test("number", |value: &Value| value.is_number() || as_exact(value).is_some());
    environment
});

/// The first argument is the subject.
pub fn apply(name: &str, mut arguments: Vec<Value>) -> Result<Value> {
    let (subject, rest) = arguments.split_first().context("it has no subject")?;
    if matches!(name, "default" | "d") {
        let is_missing =
            is_null(subject) || (rest.get(1).is_some_and(Value::is_true) && !subject.is_true());
        return Ok(if is_missing {
            rest.first().cloned().unwrap_or("".into())
        } else {
            subject.clone()
        });
    }
    if is_null(subject) {
        return Ok(null());
    }
    if let Some(result) =
        numbers::apply(name, subject, rest).or_else(|| lists::apply(name, subject, rest))
    {
        return result;
    }
    if name == "format" {
        // `%s` shows all the places of a DECIMAL, and `%f` takes only a double.
        let format = |convert: fn(Value) -> Value| {
            built_in(name, &Vec::from_iter(arguments.iter().cloned().map(convert)))
        };
        return format(plain).or_else(|_| format(approximate));
    }
    if !takes_null_arguments(name) {
        arguments = arguments.into_iter().map(plain).collect();
    }
    built_in(name, &arguments)
}

/// Whether a filter only compares its arguments or passes them on. Any other gives NULL for a NULL.
pub fn takes_null_arguments(name: &str) -> bool {
    matches!(
        name,
        "default"
            | "d"
            | "select"
            | "reject"
            | "selectattr"
            | "rejectattr"
            | "map"
            | "batch"
            | "slice"
    )
}

pub fn test(name: &str, mut arguments: Vec<Value>) -> Result<bool> {
    if comparison::relation_named(name).is_none() {
        if arguments.iter().any(is_null)
            && !matches!(name, "none" | "defined" | "undefined" | "sameas")
        {
            return Ok(false);
        }
        let convert = if name.ends_with("ingwith") { plain } else { approximate };
        arguments = arguments.into_iter().map(convert).collect();
    }
    ENVIRONMENT
        .empty_state()
        .perform_test(name, &arguments)
        .with_context(|| format!("test `{name}`"))
}

pub fn call(name: &str, arguments: &[Value]) -> Result<Value> {
    if arguments.iter().any(is_null) {
        return Ok(null());
    }
    let state = ENVIRONMENT.empty_state();
    Ok(state.lookup(name).unwrap_or_default().call(&state, arguments)?)
}

/// Fails on a call that could work on no row.
pub fn check(node: &Node) -> Result<()> {
    let text = |at: usize| node.operands.get(at).and_then(Node::as_text);
    match &node.form {
        Form::Function(call) if !matches!(call.name.as_str(), "range" | "dict") => {
            bail!("there is no function `{0}`; a filter is written `value | {0}`", call.name)
        }
        Form::Test(call) => check_name("test", Some(&call.name)),
        Form::Filter(call) => {
            check_name("filter", Some(&call.name))?;
            match call.name.as_str() {
                "map" if call.keywords.is_empty() => check_name("filter", text(1)),
                "select" | "reject" => check_name("test", text(1)),
                "selectattr" | "rejectattr" => check_name("test", text(2)),
                "pinyin" => Ok(pinyin::pinyin("", text(1)).map(drop)?),
                name => {
                    let scope = Scope { variable: &|_| None, needs_columns: false };
                    let Ok(mut arguments) = scope.arguments(call, node) else { return Ok(()) };
                    arguments[0] = "".into();
                    let fault = ENVIRONMENT.empty_state().apply_filter(name, &arguments).err();
                    let are_literal =
                        node.operands[1..].iter().all(|node| node.as_literal().is_some());
                    match fault.filter(|_| are_literal).map(|fault| fault.kind()) {
                        Some(ErrorKind::MissingArgument) => {
                            bail!("the filter `{name}` lacks an argument")
                        }
                        Some(ErrorKind::TooManyArguments) => {
                            bail!("the filter `{name}` has too many arguments")
                        }
                        _ => Ok(()),
                    }
                }
            }
        }
        _ => Ok(()),
    }
}

/// `kind` is `filter` or `test`, each of which is also the name of the test that looks one up.
fn check_name(kind: &str, name: Option<&str>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    let exists = ENVIRONMENT.empty_state().perform_test(kind, &[name.into()])?;
    ensure!(exists, "there is no {kind} `{name}`; docs/expressions.md lists them");
    Ok(())
}

fn built_in(name: &str, arguments: &[Value]) -> Result<Value> {
    Ok(ENVIRONMENT.empty_state().apply_filter(name, arguments)?)
}

/// Blank text is NULL. A value that is not text is parsed already, as MySQL's JSON columns are.
fn from_json(value: Value) -> Result<Value, Error> {
    match value.as_str().map(str::trim) {
        None => Ok(value),
        Some("") => Ok(null()),
        Some(text) => match serde_json::from_str(text) {
            Ok(Json(json)) => Ok(Value::from_serialize(json)),
            Err(error) => Err(invalid(format!("the text is not JSON: {error}"))),
        },
    }
}

fn invalid(reason: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}
