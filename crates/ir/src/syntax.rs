//! Compiles an op's syntax template into the elements that the parser and the printer step through.

use crate::OpDef;

/// One step of a custom form. Numbers are positions in the op's declaration.
#[derive(Debug)]
pub enum Element {
    Space,
    NoSpace,
    Literal(&'static str),
    Operands(usize),
    OperandTypes(usize),
    ResultTypes(usize),
    Attr(usize),
    Regions(usize),
    Successors(usize),
    SuccessorWithOperands {
        successor: usize,
        group: usize,
    },
    Mixed {
        group: usize,
        attr: &'static str,
        brackets: [&'static str; 2],
    },
    /// The attributes that no other element spells, and the names of those that one does.
    Attrs {
        keyword: bool,
        spelled: Vec<&'static str>,
    },
    Signature,
    Directive(usize),
    Optional(Vec<Element>),
}

impl OpDef {
    /// Compiled on first use, so that start-up does not pay for ops that never occur.
    pub(crate) fn elements(&self) -> Option<&[Element]> {
        let mut text = self.syntax?;
        Some(self.template.get_or_init(|| {
            let mut spelled = Vec::new();
            let lead = if text.starts_with('(') { Element::NoSpace } else { Element::Space };
            let mut elements = vec![lead];
            elements.extend(self.compile(&mut text, &mut spelled));
            assert!(text.is_empty(), "the template of {} has a stray '?}}'", self.name);
            for element in &mut elements {
                if let Element::Attrs { spelled: list, .. } = element {
                    list.clone_from(&spelled);
                }
            }
            elements
        }))
    }

    /// Panics if the template is malformed or names something that the op lacks.
    pub fn check_template(&self) {
        self.elements();
    }

    fn compile(&self, text: &mut &'static str, spelled: &mut Vec<&'static str>) -> Vec<Element> {
        let mut elements = Vec::new();
        while !text.is_empty() && !text.starts_with("?}") {
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            let (element, length) = if let Some(rest) = text.strip_prefix("{?") {
                *text = rest;
                (Element::Optional(self.compile(text, spelled)), "?}".len())
            } else if text.starts_with('{') {
                let end = text.find('}').unwrap_or_else(|| panic!("the template of {} lacks a '}}'", self.name));
                (self.variable(&text[1..end], spelled), end + 1)
            } else if text.starts_with(' ') {
                (Element::Space, 1)
            } else if text.starts_with('~') {
                (Element::NoSpace, 1)
            } else {
                let word = text.find(|c| !is_word(c)).unwrap_or(text.len());
                let length = if text.starts_with("->") { 2 } else { word.max(1) };
                (Element::Literal(&text[..length]), length)
            };
            elements.push(element);
            *text = &text[length..];
        }
        elements
    }

    fn variable(&self, text: &'static str, spelled: &mut Vec<&'static str>) -> Element {
        let (name, modifier) = text.split_once(':').unwrap_or((text, ""));
        let (modifier, argument) = modifier.split_once('=').unwrap_or((modifier, ""));
        let operand = self.operands.iter().position(|group| group.name == name);
        let successor = self.successors.iter().position(|successor| successor.name == name);
        let element = match (name, modifier) {
            ("attrs", _) => Some(Element::Attrs { keyword: modifier == "keyword", spelled: Vec::new() }),
            ("signature", "") => Some(Element::Signature),
            (_, "") if name.starts_with('@') => {
                let index = self.directives.iter().position(|directive| directive.name == &name[1..]);
                index.inspect(|&index| spelled.extend(self.directives[index].attrs)).map(Element::Directive)
            }
            (_, "") => {
                let attr = self.attrs.iter().position(|attr| attr.name == name);
                let region = self.regions.iter().position(|region| region.name == name);
                spelled.extend(attr.map(|_| name));
                (operand.map(Element::Operands).or(attr.map(Element::Attr)))
                    .or(region.map(Element::Regions))
                    .or(successor.map(Element::Successors))
            }
            (_, "type") => {
                let result = self.results.iter().position(|group| group.name == name);
                operand.map(Element::OperandTypes).or(result.map(Element::ResultTypes))
            }
            (_, "mixed" | "mixed()") => {
                spelled.push(argument);
                let brackets = if modifier == "mixed" { ["[", "]"] } else { ["(", ")"] };
                operand.map(|group| Element::Mixed { group, attr: argument, brackets })
            }
            (_, "args") => successor
                .map(|successor| Element::SuccessorWithOperands { successor, group: self.operand_group(argument) }),
            _ => None,
        };
        element.unwrap_or_else(|| panic!("the template of {} has an unknown element {{{text}}}", self.name))
    }
}
