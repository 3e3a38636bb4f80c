//! Chooses the printed name of every value and block.
//!
//! A region's own values are named before those of the regions inside it, and sibling regions reuse
//! each other's names, except in generic form.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::{Block, Ir, Op, Region, Value};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Name {
    #[default]
    Unknown,
    Number(u32),
    Argument(u32),
    /// A hint, with a suffix if it was taken.
    Hinted(u32, Option<u32>),
    /// A later result of a group: the named result, and the distance from it.
    Following(Value, u32),
}

#[derive(Default)]
pub(super) struct Names {
    pub values: SecondaryMap<Value, Name>,
    pub blocks: SecondaryMap<Block, u32>,
    pub hints: Vec<String>,
    hint_numbers: rustc_hash::FxHashMap<String, u32>,
    taken: FxHashSet<(u32, Option<u32>)>,
    is_generic: bool,
}

#[derive(Clone, Copy, Default)]
struct Counters {
    number: u32,
    argument: u32,
    suffix: u32,
}

impl Names {
    pub fn new(ir: &Ir, root: Op, is_generic: bool) -> Names {
        let mut names = Names { is_generic, ..Names::default() };
        let mut counters = Counters::default();
        names.results(ir, root, &mut counters, &mut Vec::new());
        names.regions(ir, &[root], &mut counters);
        names
    }

    fn regions(&mut self, ir: &Ir, owners: &[Op], counters: &mut Counters) {
        for &owner in owners.iter().rev() {
            for &region in ir.regions(owner).iter().rev() {
                let mut inner = *counters;
                self.region(ir, owner, region, &mut inner);
                if self.is_generic {
                    *counters = inner;
                }
            }
        }
    }

    fn region(&mut self, ir: &Ir, owner: Op, region: Region, counters: &mut Counters) {
        let (mut claimed, mut owners) = (Vec::new(), Vec::new());
        for (index, &block) in ir.blocks(region).iter().enumerate() {
            self.blocks[block] = index as u32;
            for &argument in ir.arguments(block) {
                let hinted = (index == 0).then(|| self.hinted(ir, owner, argument, counters, &mut claimed));
                self.values[argument] = match hinted {
                    Some(Some(name)) => name,
                    Some(None) => Name::Argument(next(&mut counters.argument)),
                    None => Name::Number(next(&mut counters.number)),
                };
            }
            for op in ir.ops(block) {
                self.results(ir, op, counters, &mut claimed);
                owners.extend((!ir.regions(op).is_empty()).then_some(op));
            }
        }
        self.regions(ir, &owners, counters);
        for name in claimed {
            self.taken.remove(&name);
        }
    }

    fn results(&mut self, ir: &Ir, op: Op, counters: &mut Counters, claimed: &mut Vec<(u32, Option<u32>)>) {
        let mut leader = 0;
        for (index, &result) in ir.results(op).iter().enumerate() {
            self.values[result] = match self.hinted(ir, op, result, counters, claimed) {
                Some(name) => {
                    leader = index;
                    name
                }
                None if index == 0 => Name::Number(next(&mut counters.number)),
                None => Name::Following(ir.results(op)[leader], (index - leader) as u32),
            };
        }
    }

    fn hinted(
        &mut self,
        ir: &Ir,
        op: Op,
        value: Value,
        counters: &mut Counters,
        claimed: &mut Vec<(u32, Option<u32>)>,
    ) -> Option<Name> {
        let hint = ir.def(op).name_hint.filter(|_| !self.is_generic)?(ir, op, value)?;
        let number = *self.hint_numbers.entry(hint).or_insert_with_key(|hint| {
            self.hints.push(hint.clone());
            self.hints.len() as u32 - 1
        });
        let mut name = (number, None);
        while !self.taken.insert(name) {
            name.1 = Some(next(&mut counters.suffix));
        }
        claimed.push(name);
        Some(Name::Hinted(name.0, name.1))
    }
}

fn next(counter: &mut u32) -> u32 {
    std::mem::replace(counter, *counter + 1)
}
