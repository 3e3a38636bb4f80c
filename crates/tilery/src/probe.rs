//! Measures the limits of the machine, with small loops that tilery compiles like any others.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use crate::{Array, Error, Module, Options, Type};

/// What all threads together can do in a second.
#[derive(Clone, Debug)]
pub struct Limits {
    /// Operations on f32, of which a multiply-add is two.
    pub flops: f64,
    /// The bytes that they read, where each has a buffer that fits this level and not the one before.
    pub bandwidths: Vec<Bandwidth>,
}

#[derive(Clone, Copy, Debug)]
pub struct Bandwidth {
    /// `L1`, `L2`, `L3` or `memory`.
    pub level: &'static str,
    /// Of each thread's buffer.
    pub bytes: usize,
    pub bytes_per_second: f64,
}

/// Enough independent sums for the widest core, and few enough for 16 registers.
const SUMS: usize = 12;
const MEMORY: usize = 512 << 20;

impl Limits {
    /// Takes about a second, and is only right on an idle machine.
    pub fn measure(options: &Options) -> Result<Limits, Error> {
        let machine = options.target()?.1;
        let (lanes, l1, l2) = (machine.lanes as usize, machine.l1 as usize, machine.l2 as usize);
        let row = SUMS * lanes;
        let multiply = match machine.has_fma {
            true => "%next# = vector.fma %x, %x, %sum# : $",
            false => "%product# = arith.mulf %x, %sum# : $\n%next# = arith.addf %x, %product# : $",
        };
        let flops = 2.0 * rate(options, &program(lanes, multiply), 1 << 16, row)?;
        let read = "%at# = affine.apply affine_map<(i) -> (i + # * LANES)>(%i)\n\
                    %read# = vector.transfer_read %data[%at#], %zero {in_bounds = [true]} : tensor<?xf32>, $\n\
                    %next# = arith.addf %read#, %sum# : $";
        let levels = [("L1", l1 / 2), ("L2", l2 / 2), ("L3", 4 * l2), ("memory", MEMORY / options.threads.min(16))];
        let bandwidth = |(level, bytes): (&'static str, usize)| {
            Ok(Bandwidth {
                level,
                bytes,
                bytes_per_second: 4.0 * rate(options, &program(lanes, read), bytes / 4, row)?,
            })
        };
        Ok(Limits { flops, bandwidths: levels.into_iter().map(bandwidth).collect::<Result<_, Error>>()? })
    }
}

/// Takes `step` for each sum, whose number is `#`, and for each row of vectors in `%data`, `%passes` times over.
fn program(lanes: usize, step: &str) -> String {
    let each = |text: &str, separator| {
        (0..SUMS).map(|n| text.replace('#', &n.to_string())).collect::<Vec<_>>().join(separator)
    };
    let text = format!(
        "func.func @main(%data: tensor<?xf32>, %passes: index) -> ({floats}) {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %row = arith.constant {row} : index
           %zero = arith.constant 0.0 : f32
           %length = tensor.dim %data, %c0 : tensor<?xf32>
           %x = vector.transfer_read %data[%c0], %zero : tensor<?xf32>, $
           {totals} = scf.for %pass = %c0 to %passes step %c1 iter_args({outer}) -> ({vectors}) {{
             {lasts} = scf.for %i = %c0 to %length step %row iter_args({inner}) -> ({vectors}) {{
               {steps}
               scf.yield {nexts} : {vectors}
             }}
             scf.yield {lasts} : {vectors}
           }}
           {firsts}
           return {results} : {floats}
         }}",
        row = SUMS * lanes,
        floats = each("f32", ", "),
        vectors = each("$", ", "),
        totals = each("%total#", ", "),
        outer = each("%start# = %x", ", "),
        lasts = each("%last#", ", "),
        inner = each("%sum# = %start#", ", "),
        steps = each(step, "\n"),
        nexts = each("%next#", ", "),
        firsts = each("%first# = vector.extract %total#[0] : f32 from $", "\n"),
        results = each("%first#", ", "),
    );
    text.replace('$', "vector<LANESxf32>").replace("LANES", &lanes.to_string())
}

/// The elements that all threads get through in a second, each in its own buffer of about this `length`.
fn rate(options: &Options, program: &str, length: usize, row: usize) -> Result<f64, Error> {
    const ELEMENTS_PER_CALL: usize = 1 << 25;
    const MEASURE: Duration = Duration::from_millis(150);
    let function = Module::parse(program)?.compile(&Options { threads: 1, entry: None, ..options.clone() })?;
    let (length, start) = (length / row * row, Barrier::new(options.threads));
    let passes = ELEMENTS_PER_CALL.div_ceil(length);
    let inputs = || {
        let mut count = Array::zeros(&[], Type::INDEX)?;
        count.set_bits(0, passes as u128);
        Ok::<_, Error>([Array::from_slice(&[length], &vec![0.5f32; length])?, count])
    };
    let on_one_thread = || {
        let inputs = inputs();
        start.wait();
        let (inputs, begin, mut times) = (inputs?, Instant::now(), Vec::new());
        while times.len() < 5 || begin.elapsed() < MEASURE {
            let call = Instant::now();
            function.call(&inputs)?;
            times.push(call.elapsed());
        }
        times.sort();
        Ok((passes * length) as f64 / times[times.len() / 2].as_secs_f64())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..options.threads).map(|_| scope.spawn(on_one_thread)).collect();
        threads.into_iter().map(|thread| thread.join().expect("a measurement does not panic")).sum()
    })
}
