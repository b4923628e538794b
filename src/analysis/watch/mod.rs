//! Follows a process or a family through any number of moments, in bounded memory.

mod series;

use std::rc::Rc;
use std::time::Duration;

use super::diff::{self, DiffStep, Moment, Trend, Verdict};
use crate::base::{Cgroup, Resident};
use series::{Course, Point};

/// With more points, every second one is dropped.
const MOST_POINTS: usize = 512;

/// What is followed. A leak may fill free blocks for long before RSS shows it, and fragmentation
/// shows only in RSS.
#[derive(Clone, Copy)]
enum Measure {
    /// What is neither free nor garbage.
    Kept,
    Committed,
    OnDevices,
}

const MEASURES: [Measure; 3] = [Measure::Kept, Measure::Committed, Measure::OnDevices];

impl Measure {
    fn of(self, moment: &Moment) -> u64 {
        let each = moment.digests.iter().map(|digest| {
            let (all, blocks) = (&digest.footprint, &digest.footprint.blocks);
            match self {
                Measure::Kept => (blocks.used().less(blocks.garbage) + all.undecoded).real(),
                Measure::Committed => digest.charge.as_ref().map_or(0, |it| it.committed()),
                Measure::OnDevices => {
                    let kept = digest
                        .devices
                        .iter()
                        .map(|it| it.figures.allocated().less(it.figures.garbage));
                    kept.map(|it| it.bytes).fold(0, u64::saturating_add)
                }
            }
        });
        each.fold(0, u64::saturating_add)
    }

    /// Less is not worth a word. Allocators take pages in steps, so RSS needs more.
    fn floor(self, bytes: u64) -> f64 {
        match self {
            Measure::Kept | Measure::OnDevices => diff::floor(bytes) as f64,
            Measure::Committed => (bytes / 100).max(2 << 20) as f64,
        }
    }
}

#[derive(Clone, Copy)]
struct Sample {
    step: u64,
    elapsed: Duration,
    sizes: [u64; MEASURES.len()],
}

pub struct Watch {
    first: Rc<Moment>,
    /// Those of the last two steps whose numbers are powers of two. One of them lies about halfway.
    milestones: [(u64, Rc<Moment>); 2],
    last: Rc<Moment>,
    pub steps: u64,
    /// Of every `stride`th step, and of the last.
    samples: Vec<Sample>,
    stride: u64,
}

/// How the growth goes on.
pub struct Outlook {
    /// `None` with one step, or if a core lacks too much.
    pub trend: Option<Trend>,
    pub steps: u64,
    pub elapsed: Duration,
    /// The growth in all, and in bytes a second of late.
    pub total: u64,
    pub rate: f64,
    /// What grew, and over how long a time up to the end.
    pub cause: Option<(DiffStep, Duration)>,
    pub cgroup: Option<Cgroup>,
    /// Until that reaches its limit, if the growth is steady.
    pub time_left: Option<Duration>,
}

impl Watch {
    pub fn new(first: Moment) -> Watch {
        let first = Rc::new(first);
        let (milestones, last) = ([0; 2].map(|step| (step, Rc::clone(&first))), Rc::clone(&first));
        let mut watch = Watch { first, milestones, last, steps: 0, samples: Vec::new(), stride: 1 };
        watch.sample();
        watch
    }

    pub fn last(&self) -> &Moment {
        &self.last
    }

    pub fn resident(&self) -> Resident {
        self.last.resident().unwrap_or_default()
    }

    pub fn elapsed(&self) -> Duration {
        between(&self.first, &self.last)
    }

    pub fn push(&mut self, moment: Moment) -> Option<DiffStep> {
        let step = diff::step(&self.last, &moment);
        (self.last, self.steps) = (Rc::new(moment), self.steps + 1);
        if self.steps.is_power_of_two() {
            self.milestones = [self.milestones[1].clone(), (self.steps, Rc::clone(&self.last))];
        }
        self.sample();
        step
    }

    fn sample(&mut self) {
        self.stride *= if self.samples.len() == MOST_POINTS { 2 } else { 1 };
        self.samples.retain(|it| it.step % self.stride == 0);
        let sizes = MEASURES.map(|measure| measure.of(&self.last));
        self.samples.push(Sample { step: self.steps, elapsed: self.elapsed(), sizes });
    }

    fn course(&self, measure: Measure) -> Option<Course> {
        let point = |it: &Sample| Point {
            seconds: it.elapsed.as_secs_f64(),
            bytes: it.sizes[measure as usize] as f64,
        };
        let points: Vec<Point> = self.samples.iter().map(point).collect();
        series::course(&points, measure.floor(measure.of(&self.first)))
    }

    pub fn outlook(&self) -> Outlook {
        let courses = MEASURES.map(|measure| self.course(measure));
        let [kept, committed, on_devices] = courses;
        let gravity = |it: &Course| match it.trend {
            Trend::Steady => 3,
            Trend::Uneven => 2,
            Trend::WarmUp => 1,
            Trend::Flat => 0,
        };
        // If both are steady, what the program keeps has the surer rate.
        let weight = |it: &Course| {
            (gravity(it), if it.trend == Trend::Steady { 0 } else { it.total as u64 })
        };
        let on_host = [committed, kept].into_iter().flatten().max_by_key(weight);
        let course = [on_host, on_devices]
            .into_iter()
            .flatten()
            .max_by_key(|it| (gravity(it), it.total as u64));
        let is_steady = course.is_some_and(|it| it.trend == Trend::Steady);
        let halfway = self.milestones.iter().rfind(|(step, _)| *step <= self.steps * 2 / 3);
        let starts =
            halfway.filter(|_| is_steady).map(|(_, it)| it).into_iter().chain([&self.first]);
        let mut steps =
            starts.filter_map(|it| Some((diff::step(it, &self.last)?, between(it, &self.last))));
        let cause = steps.find(|(step, _)| step.verdict != Verdict::None);
        let is_unknown =
            cause.as_ref().is_some_and(|(it, _)| it.verdict == Verdict::Unknown && it.growth == 0);

        let cgroup = self.last.head().and_then(|it| it.cgroup);
        // The limit counts pages, which free blocks may for a time spare.
        let rates = [kept, committed].into_iter().flatten().filter(|it| it.trend == Trend::Steady);
        let fastest = rates.map(|it| it.rate).reduce(f64::max);
        let seconds =
            cgroup.and_then(|it| it.room()).zip(fastest).map(|(room, rate)| room as f64 / rate);
        Outlook {
            trend: course.map(|it| it.trend).filter(|_| !is_unknown),
            steps: self.steps,
            elapsed: self.elapsed(),
            total: course.map_or(0, |it| it.total as u64),
            rate: course.map_or(0.0, |it| it.rate),
            cause: cause.filter(|_| course.is_none_or(|it| it.trend != Trend::Flat)),
            cgroup,
            time_left: seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()),
        }
    }
}

fn between(earlier: &Moment, later: &Moment) -> Duration {
    let times = earlier.head().zip(later.head());
    times.and_then(|(a, b)| b.time.duration_since(a.time).ok()).unwrap_or_default()
}
