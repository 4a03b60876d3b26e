"""Random valid models, written with every liberty that the wire format allows."""

from math import prod
from random import Random

from onnxfs._base.dtypes import BY_NAME
from tests.support.encoding import field, number, tag, varint

_TYPES = [type_ for type_ in BY_NAME.values() if type_.code]
_TYPED = {"float_data": 4, "int32_data": 5, "int64_data": 7, "double_data": 10, "uint64_data": 11}
_FIXED = {"float_data": (5, 4), "double_data": (1, 8)}
_SHAPES = [(), (0,), (1,), (3,), (2, 0, 2), (2, 3), (5, 7), (301,), (3, 700)]


def quirky_model(seed):
    return _Writer(seed).model()


def mutated(data, seed):
    """`data` with a few bytes changed, dropped or added."""
    random, data = Random(seed), bytearray(data)
    for _ in range(random.randint(1, 3)):
        at = random.randint(0, len(data))
        data[at : at + random.choice([0, 1, 1, 1])] = random.randbytes(random.choice([0, 1, 1, 1]))
    return bytes(data)


class _Writer(Random):
    """Each method gives a message as a list of its fields."""

    def model(self):
        fields = [self.number(1, 10), *self.singular(7, self.graph(2))]
        fields += self.some(8, lambda: [field(1, self.name()), self.number(2, 21)])
        fields += self.some(14, lambda: [field(1, self.name()), field(2, self.name())])
        fields += self.some(20, lambda: self.singular(self.randint(1, 2), self.graph(0)), most=1)
        fields += self.some(25, self.function, most=1)
        return self.join(fields)

    def function(self):
        return self.some(7, lambda: self.node(1)) + self.some(11, lambda: self.attribute(0))

    def graph(self, depth):
        kinds = [
            self.some(1, lambda: self.node(depth)),
            self.some(5, self.tensor, most=3),
            self.some(15, self.sparse, most=1),
            self.some(11, self.value_info),
            self.some(12, self.value_info),
        ]
        fields = [part for kind in kinds for part in kind]
        self.shuffle(fields)
        return fields

    def value_info(self):
        dims = self.some(1, lambda: self.choice([[], [self.number(1, 7)], [field(2, "n")]]))
        element = [self.number(1, self.choice(_TYPES).code), *self.singular(2, dims)]
        type_ = self.singular(1, element)
        if self.random() < 0.3:
            type_ += self.singular(self.choice([4, 9]), self.singular(1, type_))
        return [field(1, self.name()), *self.singular(2, type_)]

    def node(self, depth):
        return [field(4, self.name()), *self.some(5, lambda: self.attribute(depth))]

    def attribute(self, depth):
        values = [
            lambda: self.singular(5, self.tensor()),
            lambda: self.some(10, self.tensor),
            lambda: self.singular(22, self.sparse()),
            lambda: self.some(23, self.sparse, most=1),
            lambda: [self.number(8, 300)] * self.choice([1, 600]),
        ]
        if depth:
            values.append(lambda: self.singular(6, self.graph(depth - 1)))
            values.append(lambda: self.some(11, lambda: self.graph(depth - 1), most=1))
        return [field(1, self.name()), *self.choice(values)()]

    def sparse(self):
        return self.singular(1, self.tensor()) + self.singular(2, self.tensor())

    def tensor(self):
        type_, shape = self.choice(_TYPES), self.choice(_SHAPES)
        count = prod(shape)
        fields = [self.number(2, 1), field(8, "overridden")] * self.randint(0, 1)
        fields += self.repeated(1, 0, [self.varint(dim) for dim in shape])
        fields += [self.number(2, type_.code + self.choice([0, 1 << 32])), field(8, self.name())]
        fields += [self.number(14, 5), field(12, b"\xff" * 1100)][: self.choice([0, 0, 0, 1, 2])]
        if type_.name == "string":
            return fields + [field(6, self.name()) for _ in range(count)]
        if self.random() < 0.5:
            return fields + self.typed(type_, count)
        losers = [field(9, b"overridden"), *self.typed(type_, 2)] * self.randint(0, 1)
        return [*fields, *losers, self.field(9, self.randbytes(type_.packed_size(count)))]

    def typed(self, type_, count):
        if type_.field in _FIXED:
            wire_type, width = _FIXED[type_.field]
            # A last byte of 0x3f keeps clear of NaN, whose bits onnx does not preserve.
            values = [
                self.randbytes(width - 1) + b"?" for _ in range(count * type_.bits // 8 // width)
            ]
            return self.repeated(_TYPED[type_.field], wire_type, values)
        entries = type_.packed_size(count) if type_.bits in (2, 4) else count
        bits = self.choice([7, 16, 64])
        return self.repeated(
            _TYPED[type_.field], 0, [varint(self.getrandbits(bits)) for _ in range(entries)]
        )

    def repeated(self, field_number, wire_type, values):
        """Packed, one by one, or some of each."""
        cut = self.choice([0, self.randint(0, len(values))])
        fields = []
        for part in filter(None, (values[:cut], values[cut:])):
            if self.random() < 0.6:
                fields.append(self.field(field_number, b"".join(part)))
            else:
                fields.append(tag(field_number, wire_type).join([b"", *part]))
        return fields

    def singular(self, field_number, fields):
        """A message given once, or in two parts that merge."""
        cut = self.randint(0, len(fields))
        parts = [fields] if self.random() < 0.7 else [fields[:cut], fields[cut:]]
        return [self.field(field_number, self.join(part)) for part in parts]

    def some(self, field_number, make, most=2):
        return [self.field(field_number, self.join(make())) for _ in range(self.randint(0, most))]

    def join(self, fields):
        return b"".join(part + (self.unknown() if self.random() < 0.1 else b"") for part in fields)

    def unknown(self):
        return self.choice(
            [
                number(1000, 1),
                field(99, bytes(self.choice([3, 1500]))),
                tag(9, 5) + bytes(4),  # A known field with the wrong wire type.
                tag(5, 1) + bytes(8),
                tag(5, 3)
                + field(5, bytes(self.choice([2, 1100])))
                + tag(7, 3)
                + tag(7, 4)
                + tag(5, 4),
            ]
        )

    def name(self):
        return "".join(self.choices("abé✓", k=self.randint(0, 3)))

    def varint(self, value, longest=10):
        return varint(value, self.randint(1, longest) if self.random() < 0.1 else 0)

    def number(self, field_number, value):
        return self.varint(field_number << 3, 5) + self.varint(value)

    def field(self, field_number, body):
        return self.varint(field_number << 3 | 2, 5) + self.varint(len(body), 5) + body
