//! A made-up merchant who trades on both providers as the clock goes on.
//!
//! The shop works through an agenda of steps. A step writes to the providers and may plan later
//! steps, as a sale plans its refund. Such a chain of steps is a *story*.

mod paypal;
mod stripe;

use std::collections::BTreeMap;
use std::mem::{replace, swap};

use crate::calendar::{DAY, HOUR, civil};
use crate::order::Person;
use crate::random::Random;
use crate::{History, Mistake, Shape, Simulator};

/// A shop's size and age. The scenario's seed decides the rest.
///
/// Its sales lead to refunds, disputes, holds and conversions, and each month brings fees,
/// purchases and payouts. On Stripe it also has subscribers and two connected accounts. It goes on
/// at the same pace as time passes.
///
/// ```
/// use paysluice_sim::{Scenario, Shop, Simulator};
///
/// let shop = Some(Shop { sales: 200, days: 90 });
/// let sim = Simulator::new(Scenario { shop, ..Scenario::default() });
/// assert!(sim.stripe().ids("charges")?.len() > 100);
/// # Ok::<(), paysluice_sim::Mistake>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shop {
    /// How many sales it has made by the start, about two thirds of them through Stripe.
    pub sales: u32,
    /// How many days before the start it opened, with no money. At least 1.
    pub days: u16,
}

impl Shop {
    /// A year with a few thousand records.
    pub const YEAR: Self = Self {
        sales: 1_200,
        days: 365,
    };
}

type Step = Box<dyn FnOnce(&mut RunningShop, &Simulator) -> Result<(), Mistake> + Send>;

/// A shop's agenda, and what it remembers of its past.
pub(crate) struct RunningShop {
    size: Shop,
    /// The generator of the current step. Side stories have one, and all other stories another.
    random: Random,
    /// The generator that the current step does not use.
    other_random: Random,
    /// Whether the current step belongs to a side story.
    is_side_story: bool,
    /// How many people have bought from it since it was young.
    people: u32,
    /// The second of the step that is being taken.
    now: i64,
    /// The steps to come, by second and then in the order of planning.
    agenda: BTreeMap<(i64, u64), Step>,
    planned: u64,
    stripe: stripe::StripeState,
}

struct Sale {
    /// In upper case.
    currency: &'static str,
    amount: i64,
    /// The fixed part of a processing fee in this currency.
    flat_fee: i64,
    quantity: i64,
    goods: &'static str,
}

/// With prices in US cents.
const GOODS: [(&str, i64); 8] = [
    ("Enamel mug, blue", 1_800),
    ("Linen apron", 4_200),
    ("Gift card", 5_000),
    ("Pour-over kettle", 8_900),
    ("Café crème, 1 kg ☕", 2_950),
    ("抹茶セット", 6_400),
    ("Hand grinder", 14_900),
    ("Espresso machine", 64_900),
];

impl RunningShop {
    pub(crate) fn new(size: Shop, start: i64, random: Random) -> Self {
        let mut shop = Self {
            size,
            random,
            other_random: random.named("aside"),
            is_side_story: false,
            people: 0,
            now: start - size.seconds(),
            agenda: BTreeMap::new(),
            planned: 0,
            stripe: stripe::StripeState::default(),
        };
        shop.after(0, stripe::open);
        shop.plan_sales();
        shop.plan_month();
        shop
    }

    /// Takes every step that is due by `second`.
    pub(crate) fn run_until(&mut self, second: i64, sim: &Simulator) {
        while let Some(next) = self.agenda.first_entry()
            && next.key().0 <= second
        {
            self.now = next.key().0;
            // A step fails only on an object that a test has deleted, which ends that story.
            let _ = next.remove()(self, sim);
        }
    }

    fn after(
        &mut self,
        seconds: i64,
        step: impl FnOnce(&mut Self, &Simulator) -> Result<(), Mistake> + Send + 'static,
    ) {
        self.planned += 1;
        let when = (self.now + seconds, self.planned);
        let is_side_story = self.is_side_story;
        let step = move |shop: &mut Self, sim: &Simulator| {
            shop.switch_story(is_side_story);
            step(shop, sim)
        };
        self.agenda.insert(when, Box::new(step));
    }

    /// Plans a side story. It and all that follows from it draw from a generator of their own, so
    /// that a seed gives the same sales however many side stories there are.
    fn side_story(
        &mut self,
        seconds: i64,
        step: impl FnOnce(&mut Self, &Simulator) -> Result<(), Mistake> + Send + 'static,
    ) {
        self.after(seconds, |shop, sim| {
            shop.switch_story(true);
            step(shop, sim)
        });
    }

    fn switch_story(&mut self, is_side_story: bool) {
        if replace(&mut self.is_side_story, is_side_story) != is_side_story {
            swap(&mut self.random, &mut self.other_random);
        }
    }

    /// The number of one more buyer, once the shop tells its buyers apart.
    fn next_person(&mut self) -> Option<u32> {
        (!self.stripe.is_young()).then(|| {
            self.people += 1;
            self.people
        })
    }

    /// A buyer who is no customer at Stripe.
    fn stranger(&mut self) -> Option<Person> {
        self.next_person().map(Person::new)
    }

    /// A wait of one day to `most` days.
    fn some_days(&mut self, most: i64) -> i64 {
        self.between(DAY, most * DAY)
    }

    fn between(&mut self, least: i64, most: i64) -> i64 {
        least + self.random.below(most.abs_diff(least) + 1) as i64
    }

    fn plan_sales(&mut self) {
        let period = self.now..self.now + self.size.seconds();
        let history = History::spread(self.size.sales as usize, period, Shape::Seasonal);
        for second in history.with_seed(self.random.next()).times() {
            self.after(second - self.now, |shop, sim| match shop.random.one_in(3) {
                true => paypal::sell(shop, sim),
                false => stripe::sell(shop, sim),
            });
        }
        self.after(self.size.seconds(), |shop, _| {
            shop.plan_sales();
            Ok(())
        });
    }

    /// Plans the fees, purchases and payouts of the next month's first morning.
    fn plan_month(&mut self) {
        let today = civil(self.now);
        let days = i64::from(today.days_in_month() - today.day() + 1);
        let wait = days * DAY - self.now.rem_euclid(DAY) + 6 * HOUR;
        self.after(wait, |shop, sim| {
            let month = civil(shop.now).month();
            shop.plan_month();
            paypal::start_month(shop, sim, month);
            stripe::start_month(shop, sim, month)
        });
    }

    /// `rare` is the provider's currency with three decimals.
    fn draw_sale(&mut self, rare: &'static str) -> Sale {
        // How many minor units 100 US cents are.
        let (currency, rate) = match self.random.below(50) {
            0 => (rare, if rare == "KWD" { 300 } else { 3_000 }),
            1..=4 => ("JPY", 150),
            5..=9 => ("GBP", 80),
            10..=22 => ("EUR", 90),
            _ => ("USD", 100),
        };
        let &(goods, cents) = self.random.pick(&GOODS);
        let quantity = if self.random.one_in(5) { 2 } else { 1 };
        Sale {
            currency,
            // Three decimals must end in 0.
            amount: cents * quantity * rate / 1_000 * 10,
            flat_fee: 30 * rate / 100,
            quantity,
            goods,
        }
    }
}

impl Shop {
    fn seconds(self) -> i64 {
        i64::from(self.days.max(1)) * DAY
    }
}

/// Pence as US cents, at 1.25.
fn in_dollars(pence: i64) -> i64 {
    pence * 5 / 4
}
