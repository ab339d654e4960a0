//! Which steps may start, as those that they need finish. A step is told by its place in a list.

pub struct Order {
    ready: Vec<usize>,
    /// How many steps each has yet to wait for.
    waits_for: Vec<usize>,
    needed_by: Vec<Vec<usize>>,
}

impl Order {
    /// `needs` has the steps that each one needs.
    pub fn new(needs: &[Vec<usize>]) -> Self {
        let mut needed_by = vec![Vec::new(); needs.len()];
        for (step, needed) in needs.iter().enumerate() {
            needed.iter().for_each(|earlier| needed_by[*earlier].push(step));
        }
        let ready = (0..needs.len()).filter(|step| needs[*step].is_empty()).collect();
        Self { ready, waits_for: needs.iter().map(Vec::len).collect(), needed_by }
    }

    pub fn take_ready(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.ready)
    }

    pub fn finish(&mut self, step: usize) {
        for next in std::mem::take(&mut self.needed_by[step]) {
            self.waits_for[next] -= 1;
            self.ready.extend((self.waits_for[next] == 0).then_some(next));
        }
    }

    /// The steps that could never start, and that others of those wait for.
    pub fn tangled(needs: &[Vec<usize>]) -> Vec<usize> {
        let never_start = |mut order: Self| {
            while let Some(step) = order.ready.pop() {
                order.finish(step);
            }
            order.waits_for
        };
        let forwards = Self::new(needs);
        let backwards = never_start(Self::new(&forwards.needed_by));
        let forwards = never_start(forwards);
        (0..needs.len()).filter(|step| forwards[*step] > 0 && backwards[*step] > 0).collect()
    }
}
