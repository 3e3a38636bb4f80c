//! Random scalar code, which keeps floats exact and never faults.

use tilery::Type;

use super::{Generator, exact_limit};

/// Ops on one element type, and a bound on each value's size.
pub struct Body {
    pub text: String,
    pub element: Type,
    pub values: Vec<(String, f64)>,
}

impl Body {
    /// Adds `%name = op`, where `$` is the element type.
    pub fn add(&mut self, op: &str) -> String {
        let name = format!("%s{}", self.text.lines().count());
        self.text += &format!("  {name} = {}\n", op.replace('$', &self.element.to_string()));
        name
    }

    pub fn constant(&mut self, value: i64) -> String {
        match self.element {
            element if element == Type::I1 => self.add(&format!("arith.constant {}", value & 1 == 1)),
            element if element.is_float() => self.add(&format!("arith.constant {value}.0 : $")),
            _ => self.add(&format!("arith.constant {value} : $")),
        }
    }

    /// A value no larger than 3, if it is a float.
    pub fn clamped(&mut self, value: &str) -> String {
        if !self.element.is_float() {
            return value.to_owned();
        }
        let (low, high) = (self.constant(-3), self.constant(3));
        let capped = self.add(&format!("arith.minimumf {value}, {high} : $"));
        self.add(&format!("arith.maximumf {capped}, {low} : $"))
    }

    pub fn last(&self) -> (String, f64) {
        self.values.last().expect("a body has an argument").clone()
    }
}

impl Generator {
    /// Adds a few ops on `body`'s values, and on the positions in `loops` loops.
    pub fn compute(&mut self, body: &mut Body, loops: usize) {
        for _ in 0..self.random.usize(1..5) {
            // Folds look for these constants.
            let neutral = self.one_in(4).then(|| (body.constant(self.pick(&[0, 0, 1, -1])), 1.0));
            let (a, b) = (body.last(), neutral.unwrap_or_else(|| self.pick(&body.values)));
            let next = match self.random.u8(..12) {
                0 => (body.constant(self.random.i64(-3..=3)), 3.0),
                1 if loops > 0 => {
                    let index = body.add(&format!("linalg.index {} : index", self.random.usize(..loops)));
                    let (seven, int) = (
                        body.add("arith.constant 7 : i32"),
                        body.add(&format!("arith.index_cast {index} : index to i32")),
                    );
                    let small = body.add(&format!("arith.andi {int}, {seven} : i32"));
                    (self.convert(body, &small, Type::I32), 7.0)
                }
                2 | 3 => {
                    let predicates = if body.element.is_float() {
                        "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"
                    } else {
                        "eq ne slt sle sgt sge ult ule ugt uge"
                    };
                    let (predicate, c) =
                        (self.pick(&predicates.split(' ').collect::<Vec<_>>()), self.pick(&body.values));
                    let holds = body.add(&format!(
                        "arith.cmp{} {predicate}, {}, {} : $",
                        if body.element.is_float() { 'f' } else { 'i' },
                        a.0,
                        b.0
                    ));
                    (body.add(&format!("arith.select {holds}, {}, {} : $", a.0, c.0)), a.1.max(c.1))
                }
                _ if body.element.is_float() => self.float_op(body, a, b),
                _ => (self.int_op(body, &a.0, &b.0), 0.0),
            };
            body.values.push(next);
        }
    }

    pub fn with_neutral(&mut self, body: &mut Body) {
        let (value, bound) = body.last();
        let (constants, ops) = match body.element.is_float() {
            true => (
                &["0.0", "0.0", "-0.0", "1.0", "-1.0"][..],
                &["addf", "addf", "subf", "mulf", "maximumf", "minnumf"][..],
            ),
            false => (&["0", "1", "-1"][..], &["addi", "subi", "muli", "andi", "ori", "xori", "maxui", "minui"][..]),
        };
        let mut operands = [value, body.add(&format!("arith.constant {} : $", self.pick(constants)))];
        operands.rotate_left(self.random.usize(..2));
        if bound < exact_limit(body.element) {
            let result = body.add(&format!("arith.{} {} : $", self.pick(ops), operands.join(", ")));
            body.values.push((result, bound + 1.0));
        }
    }

    fn float_op(&mut self, body: &mut Body, a: (String, f64), b: (String, f64)) -> (String, f64) {
        if self.one_in(4) {
            let op = self.pick(&[
                "arith.negf",
                "math.absf",
                "math.floor",
                "math.ceil",
                "math.roundeven",
                "math.round",
                "math.trunc",
            ]);
            return (body.add(&format!("{op} {} : $", a.0)), a.1);
        }
        let (sum, product, larger) = (a.1 + b.1, a.1 * b.1, a.1.max(b.1));
        let ops = [
            ("addf", sum),
            ("subf", sum),
            ("mulf", product),
            ("maximumf", larger),
            ("minimumf", larger),
            ("maxnumf", larger),
            ("minnumf", larger),
        ];
        match self.pick(&ops) {
            (op, bound) if bound <= exact_limit(body.element) => {
                (body.add(&format!("arith.{op} {}, {} : $", a.0, b.0)), bound)
            }
            _ => (body.clamped(&a.0), 3.0),
        }
    }

    fn int_op(&mut self, body: &mut Body, a: &str, b: &str) -> String {
        let bits = body.element.bits().unwrap_or(64);
        let (ops, second) = match self.random.u8(..8) {
            0 => ("shli shrsi shrui", body.constant(self.random.i64(0..i64::from(bits).min(15)))),
            1 if bits > 1 => {
                ("divsi divui remsi remui floordivsi ceildivsi ceildivui", body.constant(self.random.i64(1..8)))
            }
            2 => return body.add(&format!("math.{} {a} : $", self.pick(&["absi", "ctpop", "ctlz", "cttz"]))),
            _ => ("addi subi muli andi ori xori maxsi minsi maxui minui", b.to_owned()),
        };
        body.add(&format!("arith.{} {a}, {second} : $", self.pick(&ops.split(' ').collect::<Vec<_>>())))
    }

    /// Converts a `value` of type `from`, which is small if either type is a float, to the body's type.
    pub fn convert(&mut self, body: &mut Body, value: &str, from: Type) -> String {
        let (to, is_wider) = (body.element, body.element.bits() > from.bits());
        let op = match (from.is_float(), to.is_float()) {
            _ if from == to => return value.to_owned(),
            (true, true) if from.bits() == to.bits() => {
                let wide = body.add(&format!("arith.extf {value} : {from} to f32"));
                return self.convert(body, &wide, Type::F32);
            }
            (true, true) => ["truncf", "extf"][usize::from(is_wider)],
            (false, true) => "sitofp",
            (true, false) => "fptosi",
            (false, false) if is_wider => self.pick(&["extsi", "extui"]),
            (false, false) => "trunci",
        };
        body.add(&format!("arith.{op} {value} : {from} to $"))
    }

    /// An op that a reduction over `count` values no larger than `bound` can use, and the bound of its result.
    pub fn combiner(&mut self, element: Type, count: usize, bound: f64) -> (&'static str, f64) {
        let total = bound * count as f64 + 3.0;
        match element.is_float() {
            false => (
                self.pick(&["addi", "addi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui", "subi"]),
                0.0,
            ),
            true if total <= exact_limit(element) && !self.one_in(3) => {
                (self.pick(&["addf", "addf", "addf", "subf"]), total)
            }
            true => (self.pick(&["maximumf", "minimumf", "maxnumf", "minnumf"]), bound.max(3.0)),
        }
    }
}
