"""Values by their paths, against the objects of this very process and the source of a C++ program."""

import collections
import itertools
import sys

import pytest

import heapcore


class Account:
    def __init__(self, number):
        self.size = number + 1000
        self.name = f"account {number}"
        self.history = [bytes(10_000)]


class Slotted:
    __slots__ = ("left", "right")


ACCOUNTS = {f"key {number}": Account(number) for number in range(300)}
ODD_KEYS = {
    5: "five",
    -1: "minus one",
    ("a", 1): "tuple",
    "it's": "quote",
    "é\n": "accent",
    b"k": "bytes",
    None: "none",
}
ODD_KEYS["long " * 100] = "long"
NUMBERS = [number + 0.5 for number in range(20_000)]
CONTAINERS = (collections.deque(NUMBERS[:70]), set(NUMBERS[:9]), collections.OrderedDict(a=NUMBERS), "é" * 77, [], {})
PAIR = Slotted()
PAIR.left = PAIR.right = Account(-1)


@pytest.fixture(scope="module")
def here():
    with heapcore.snapshot() as core:
        yield lambda name: core[f"{__name__}.{name}"]


def test_a_value_has_its_type_address_length_and_weight(here):
    accounts = here("ACCOUNTS")
    assert (accounts.type, accounts.address, len(accounts)) == ("dict", id(ACCOUNTS), 300)
    parts = [(key, it, it.size, it.name, it.history, it.history[0]) for key, it in ACCOUNTS.items()]
    weight = sys.getsizeof(ACCOUNTS) + sum(map(sys.getsizeof, itertools.chain(*parts)))
    assert accounts.retained == pytest.approx(weight, rel=0.02)
    histories = here("ACCOUNTS[*].history")
    assert (len(histories), histories.address) == (300, None)
    assert histories.retained == pytest.approx(300 * 10_100, rel=0.02)


def test_fields_and_items_lead_to_the_same_objects_as_in_python(here):
    account, real = here("ACCOUNTS")["key 7"], ACCOUNTS["key 7"]
    assert account.type == f"{__name__}.Account"
    assert {name: it.address for name, it in account.fields.items()} == {k: id(it) for k, it in vars(real).items()}
    assert (str(account.name), str(account.fields["size"])) == ("'account 7'", "1007")
    assert account.history[-1].address == id(real.history[0])
    assert account.history[0].path == f"{__name__}.ACCOUNTS['key 7'].history[0]"
    assert here("PAIR").left.address == here("PAIR.right").address == id(PAIR.left)
    assert "history" in dir(account)


def test_any_key_finds_its_element(here):
    mapping = here("ODD_KEYS")
    assert [(key.address, it.address) for key, it in mapping.items()] == [(id(k), id(v)) for k, v in ODD_KEYS.items()]
    assert [mapping[key].address for key in ODD_KEYS] == list(map(id, ODD_KEYS.values()))
    assert [mapping[key].address for key in mapping] == list(map(id, ODD_KEYS.values()))
    assert 5 in mapping and 0 not in mapping and -2 not in mapping and "long " * 99 not in mapping


def test_containers_have_their_lengths_and_elements(here):
    assert [it.address for it in here("NUMBERS")] == list(map(id, NUMBERS))
    assert [len(it) for it in here("CONTAINERS")] == list(map(len, CONTAINERS))
    for value, real in zip(here("CONTAINERS"), CONTAINERS[:3]):
        assert [it.address for it in value] == list(map(id, real))


def test_referrers_are_the_objects_that_own_it(here):
    assert [it.address for it in here("ACCOUNTS['key 7'].history").referrers] == [id(ACCOUNTS["key 7"])]
    assert {it.address for it in here("NUMBERS[3]").referrers} == {id(NUMBERS), *map(id, CONTAINERS[:2])}


def test_what_is_not_there_raises_what_python_would(here):
    with pytest.raises(KeyError, match="ACCOUNTS"):
        here("ACOUNTS")
    with pytest.raises(IndexError):
        here("NUMBERS")[len(NUMBERS)]
    with pytest.raises(AttributeError, match="right"):
        print(here("PAIR").rigt)
    with pytest.raises(TypeError, match="no length"):
        len(here("PAIR"))
    with pytest.raises(TypeError, match="no elements"):
        list(here("PAIR"))


@pytest.mark.filterwarnings("ignore::heapcore.CoreWarning")
def test_values_of_cpp_go_by_their_declarations(shop):
    core = heapcore.open(shop["late"], sysroot=shop["sysroot"])
    assert list(core["shop"].fields) == ["stock", "orders", "returns"]
    assert [len(it) for it in core["shop"].fields.values()] == [1500, 750, 60]
    assert len(core["shop"].stock[2].ratings) == 100
    cache = core["app::cache"]
    assert len(cache) == 3000 and 1500 * 3000 < cache.retained < 1700 * 3000
    assert str(next(iter(cache))) == '"/catalogue/page/0"'
    assert "ccc" in str(cache["/catalogue/page/17"])
    assert str(core["events"].next.text).startswith('"sold"')
