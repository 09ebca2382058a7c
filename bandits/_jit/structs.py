"""Records with named fields, which Python owns and compiled code reads through one pointer.

numba's own tuples and structures count references to their arrays at every use, and that costs
several times more than a sampling rule does.
"""

from functools import wraps
from inspect import getmembers, isfunction
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, get_origin, get_type_hints

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload_method,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array

from bandits._checks import Floats, Integers, Matrix
from bandits._jit.compiling import OPTIONS, source_digest

T = TypeVar("T")
Constant = Annotated[T, "constant"]  # the same in every run
Cache = Annotated[T, "cache"]  # saves work: resetting it at any time changes no decision
RunState = Annotated[T, "run state"]  # what a rule remembers, and could not work out again

_TYPES: dict[Any, Any] = {
    bool: types.int64,
    int: types.int64,
    float: types.float64,
    Integers: types.int64[::1],
    Floats: types.float64[::1],
    Matrix: types.float64[:, ::1],
}
_WORDS = 3  # for each field: a number, or an address and an array's shape
_KINDS: dict[str, "StructType"] = {}


class StructType(types.Type):
    """The numba type of a pointer to the words of `owner`'s instances."""

    owner: ClassVar[Any]

    def __reduce__(self) -> Any:
        return _kind_named, (self.name,)


def struct_type(owner: type) -> StructType:
    """Named after its source, so that no cached code outlives a change of its fields."""
    name = f"{owner.__name__}_{source_digest(owner.__module__) or id(owner)}"
    kind = type(name, (StructType,), {"owner": owner})
    register_model(kind)(models.OpaqueModel)
    _KINDS[name] = kind(name)
    return _KINDS[name]


def _kind_named(name: str) -> StructType:
    return _KINDS[name]


class _Field(NamedTuple):
    """Where a field lies, and Python's access to it."""

    name: str
    kind: Any
    role: str
    word: int
    default: Any

    def __get__(self, struct: Any, owner: type) -> Any:
        if struct is None:
            return self
        if self.kind is types.int64:
            return struct._words.item(self.word)
        if self.kind is types.float64:
            return struct._words.view(float)[self.word]  # NumPy's, which may be divided by 0
        return struct._parts[self.name]

    def __set__(self, struct: Any, value: Any) -> None:
        self.check_assignable()
        struct._words.view(self.kind.name)[self.word] = value

    def check_assignable(self) -> None:
        if self.role == "constant" or not isinstance(self.kind, types.Number):
            raise AttributeError(f"the field {self.name} cannot be replaced")


class Struct:
    """A record. Its fields are numbers, arrays or records, each declared with its role.

    Arrays are copied in, and may be written into but not replaced. Methods can be called from
    compiled code too, and a kernel is compiled apart for each class that it is given.

    >>> from bandits._jit import Constant, RunState, Struct
    >>> class Tally(Struct):
    ...     step: Constant[float]
    ...     total: RunState[float] = 0.0
    >>> tally = Tally(step=2)
    >>> tally.total += tally.step
    >>> tally.reset()
    >>> print(tally.total)
    0.0
    """

    _fields: ClassVar[dict[str, _Field]] = {}
    _numba_type_: ClassVar[StructType]

    def __init_subclass__(cls) -> None:
        cls._numba_type_, cls._fields = struct_type(cls), {}
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if get_origin(hint) is Annotated:
                *shape, role = hint.__metadata__
                declared: Any = Matrix if shape else hint.__origin__
                kind = _TYPES.get(declared) or declared._numba_type_
                default = getattr(cls, name, None)
                default = getattr(default, "default", default)  # if the field is inherited
                cls._fields[name] = _Field(name, kind, role, _WORDS * len(cls._fields), default)
                setattr(cls, name, cls._fields[name])
        for name, method in getmembers(cls, isfunction):
            if not hasattr(Struct, name):
                let_kernels_call(cls, name, method)

    def __init__(self, length: int | None = None, /, **values: Any) -> None:
        """With a `length`, each one-dimensional array that is not given is so many zeros."""
        words, parts = np.zeros(_WORDS * len(self._fields), np.int64), {}
        initial, nested = [], []
        for name, kind, role, word, default in self._fields.values():
            if length is not None and getattr(kind, "ndim", 0) == 1:
                default = np.zeros(length)
            if (value := values.pop(name, default)) is None:
                raise TypeError(f"{type(self).__name__} needs a value for {name}")
            if isinstance(kind, types.Array):
                parts[name] = array = np.array(value, kind.dtype.name, order="C", ndmin=kind.ndim)
                words[word : word + 1 + kind.ndim] = array.ctypes.data, *array.shape
                initial += [] if role == "constant" else [(array, array.copy())]
            elif isinstance(kind, StructType):
                if type(value) is not kind.owner:
                    raise TypeError(f"{name} must be a {kind.owner.__name__}, not {value!r}")
                parts[name], words[word] = value, value._address
                nested += [] if role == "constant" else [value]
            else:
                words.view(kind.name)[word] = value
        if values:
            raise TypeError(f"{type(self).__name__} has no field {next(iter(values))}")
        initial += [(words, words.copy()), *(pair for part in nested for pair in part._initial)]
        vars(self).update(_words=words, _address=words.ctypes.data, _parts=parts, _initial=initial)

    def reset(self) -> None:
        """Give every field but the constants the value that it began with."""
        for array, initial in vars(self)["_initial"]:
            array[...] = initial

    def __reduce__(self) -> Any:
        raise TypeError("a record holds addresses, so it cannot be copied")


def let_kernels_call(owner: Any, name: str, method: Any) -> None:
    """Compile `method` wherever a kernel calls the method of that `name` on an `owner`."""
    options: Any = {"strict": False, "jit_options": OPTIONS}
    implement = wraps(method)(lambda *_: method)
    overload_method(type(owner._numba_type_), name, **options)(implement)


@unbox(StructType)
def _unbox(kind: StructType, struct: Any, c: Any) -> NativeValue:
    """It runs no Python code, so Ctrl-C cannot land in it."""
    address = c.pyapi.object_getattr_string(struct, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:  # type: ignore[override]
        field = getattr(kind.owner, name, None)
        return field.kind if isinstance(field, _Field) else None


@lower_getattr_generic(StructType)
def _get(context: Any, builder: Any, kind: StructType, struct: Any, name: str) -> Any:
    field = kind.owner._fields[name]
    if isinstance(field.kind, types.Number) and field.role != "constant":
        return builder.load(_slot(context, builder, struct, field.word, field.kind))

    def load(word: int, word_type: Any) -> Any:
        return load_constant(context, builder, struct, field.word + word, word_type)

    if not isinstance(field.kind, types.Array):
        return load(0, field.kind)
    shape = [load(1 + axis, types.intp) for axis in range(field.kind.ndim)]
    size = cgutils.intp_t(8)
    strides = [*(builder.mul(length, size) for length in shape[1:]), size]
    array = context.make_array(field.kind)(context, builder)
    populate_array(array, load(0, types.CPointer(field.kind.dtype)), shape, strides, size, None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (kind, given), (struct, value) = signature.args, arguments
    field = kind.owner._fields[name]
    field.check_assignable()
    slot = _slot(context, builder, struct, field.word, field.kind)
    builder.store(context.cast(builder, value, given, field.kind), slot)


def load_constant(context: Any, builder: Any, struct: Any, word: int, word_type: Any) -> Any:
    """A word that never changes. Told so, the compiler need not read it again after each store."""
    value = builder.load(_slot(context, builder, struct, word, word_type))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _slot(context: Any, builder: Any, struct: Any, word: int, word_type: Any) -> Any:
    pointer = context.get_value_type(word_type).as_pointer()
    return builder.bitcast(builder.gep(struct, [cgutils.intp_t(8 * word)]), pointer)
