"""Generates random device selectors. Most are well typed, and a few are damaged."""

import random
import re

DRIVER = "gpu.example.com"
ATTRIBUTES = {
    "index": {"int": 3},
    "healthy": {"bool": True},
    "shared": {"bool": False},
    "model": {"string": "A100 SXM4-80GB"},
    "count": {"string": "12"},
    "firmware": {"version": "1.2.3-rc.1+b7"},
    "other.example.com/numa": {"int": -1},
}
CAPACITY = {"memory": {"value": "80Gi"}, "share": {"value": "1500m"}, "lanes": {"value": "16"}}


def choices(text):
    return [choice.strip() for line in text.strip().splitlines() for choice in line.split(" ; ")]


# The forms of each type. $X stands for an expression of type X, @ for an attribute, and # for the
# driver's domain. <X ...> declares a variable of type X for a macro.
LEAVES = {
    "B": "true ; false ; @.healthy ; @.shared ; has(@.model) ; has(@.none) ; 'index' in @",
    "I": """0 ; 1 ; 2 ; 3 ; -1 ; 7 ; 0x10 ; 9223372036854775807 ; -9223372036854775808
        @.index ; @['index'] ; device.attributes['other.example.com'].numa""",
    "U": "0u ; 1u ; 3U ; 0xffu ; 18446744073709551615u",
    "D": "0.0 ; 1.0 ; 3.0 ; -2.5 ; .5 ; 1e3 ; 9.3e18 ; 1e308 ; 9223372036854775807.0",
    "S": r"""'' ; 'a' ; "A100" ; '-' ; ' a,b,,c ' ; '12' ; '-7' ; '1.5e2' ; 'true' ; 'index' ; #
        'é\u00e9\x41\101\n' ; r'\d' ; '''x'y''' ; @.model ; @.count ; device.driver""",
    "Q": """quantity($N) ; quantity($N) ; device.capacity[#].memory ; device.capacity[#].share
        device.capacity[#]['lanes']""",
    "N": """'80Gi' ; '81920Mi' ; '1.5' ; '1500m' ; '16' ; '-3k' ; '1e3' ; '0' ; '1.5Gi' ; '2.0'
        '0.1n' ; '9Ei' ; '100Ti' ; '10E' ; '1.k' ; '+.5M' ; '12e-1' ; '1K' ; '1 ' ; '' ; '007'""",
    "V": "semver($W) ; semver($W, true) ; @.firmware ; @.firmware",
    "W": """'1.2.3' ; '1.2.3-rc.1' ; '1.2.3-rc.1.0' ; '1.2.3-rc.10' ; '1.2.3-2' ; '1.10.0+x' ; 'v1.2'
        '01.02.03' ; '1' ; '1.2-a' ; '1.2.3-01' ; '1.2.3-' ; '1.2.3-rc-1' ; '1..' ; '0.0.0'""",
    "P": "ip($X) ; ip($X) ; $C.ip()",
    "X": """'10.1.2.3' ; '127.0.0.1' ; '0.0.0.0' ; '224.0.0.9' ; '::' ; '::1' ; 'FE80::1' ; 'ff12::1'
        '2001:db8:0:0:1:0:0:1' ; '1:0:2::' ; '::ffff:1.2.3.4' ; '01.2.3.4' ; 'fe80::1%a' ; '1.2.3'""",
    "C": "cidr($Y) ; cidr($Y).masked()",
    "Y": """'10.0.0.0/8' ; '10.1.2.3/15' ; '0.0.0.0/0' ; '2001:db8::1/32' ; '::/0' ; '10.1.2.3/32'
        '10.0.0.0/08' ; '10.0.0.0/33' ; '10.0.0.0/+8' ; '10.0.0.0'""",
    "G": "isUnspecified ; isLoopback ; isLinkLocalUnicast ; isLinkLocalMulticast ; isGlobalUnicast",
    "R": r"""'^A' ; '(?i)a100' ; r'\d+GB$' ; '[a-c]|x' ; '' ; '0*' ; r'\s' ; '^.$' ; '(' ; r'\pL{2}'""",
    "L": "[1, 2, 3] ; [3, 3, -1] ; [0] ; [] ; [@.index]",
    "T": "['a', 'A100'] ; ['12'] ; ['b', '', 'a',] ; [device.driver]",
    "M": """@ ; @ ; device.attributes['no.example.com'] ; {'a': 1, 'index': 3} ; device.capacity[#]
        device.attributes""",
    "O": "@.?index ; @.?none ; @[?'model'] ; optional.none() ; device.attributes[?'x'].y",
    "A": "@.index ; @.model ; @.healthy ; @.firmware ; @.none ; device.attributes['x'].y ; null",
    "<": "< ; <= ; > ; >= ; == ; !=",
    "=": "== ; !=",
    "+": "+ ; - ; * ; / ; %",
    "^": "isLessThan ; isGreaterThan",
    "E": "all ; exists ; exists_one",
}
FORMS = {
    "B": """$B && $B ; $B || $B ; ($B || $B) && $B ; !($B) ; !!($B) ; ($B ? $B : $B) ; ($B) $< ($B)
        $I $< $I ; $I $< $I ; $U $< $U ; $D $< $D ; $S $< $S ; $S == $S ; $I < $D ; $U >= $I
        $A $< $A ; $A $< $I ; $D $< $A ; $Q $= $Q ; $V $= $V ; $L $= $L ; $T $= $T ; $M $= $M
        $O $= $O ; $Q.$^($Q) ; $V.$^($V) ; $Q.isInteger() ; isQuantity($N) ; isSemver($W)
        isSemver($W, $B) ; $I in $L ; $S in $T ; $S in $M ; $A in $L ; $A in [$A, $A]
        $S.contains($S) ; $S.startsWith($S) ; $S.endsWith($S) ; $S.matches($R) ; matches($S, $R)
        $L.$E(<I $B>) ; $T.$E(<S $B>) ; $M.$E(<S $B>) ; $L.all(i, <I i < 2 || $B>)
        $M.exists(k, <A k == $S && $B>) ; $L.existsOne(i, <I i == $I>) ; $L.isSorted() ; $T.isSorted()
        cel.bind(y, $I, y > 0 && $B) ; cel.bind(m, $M, has(m.index) && m.index == $I)
        cel.bind(m, @, m.model.contains($S)) ; cel.bind(q, $Q, q.$^($Q) || q.isInteger())
        $O.hasValue() ; has($M.a) ; has($A.a) ; has($O.a) ; $O.orValue($B) ; bool($S) ; $M.healthy
        sets.contains($L, $L) ; sets.intersects($T, $T) ; sets.equivalent($L, $L)
        type($A) == int ; type($A) == type($V) ; type($L) == list ; type($O) != optional_type
        isIP($X) ; isCIDR($Y) ; ip.isCanonical($X) ; $P.$G() ; $P $= $P ; $C $= $C ; $C.containsIP($X)
        $C.containsIP($P) ; $C.containsCIDR($Y) ; $C.containsCIDR($C) ; size(string($P)) < $I + 9
        $P.family() == 4 ; $C.prefixLength() > 8 ; string($C) == $Y ; size($S.findAll($R)) > $I
        b'a' == b'a' ; duration('1s') > duration('1ms')""",
    "I": """($I $+ $I) ; $I $+ $I ; -($I) ; ($B ? $I : $I) ; size($S) ; $S.size() ; size($L) ; $M.size()
        int($S) ; int($D) ; int($U) ; int($A) ; $L[$I] ; $M[$S] ; $S.indexOf($S) ; $S.lastIndexOf($S)
        $S.indexOf($S, $I) ; $S.lastIndexOf($S, $I) ; $L.indexOf($I) ; $T.lastIndexOf($S) ; $L.sum()
        $L.min() ; $L.max() ; $Q.compareTo($Q) ; $V.compareTo($V) ; $Q.asInteger() ; sign($Q)
        $V.major() ; $V.minor() ; $V.patch() ; $O.orValue($I) ; $O.value() ; {1: 2, 3: $I}[$I]""",
    "U": "($U $+ $U) ; uint($I) ; uint($D) ; uint($S)",
    "D": "($D $+ $D) ; -($D) ; double($I) ; double($S) ; double($U) ; $Q.asApproximateFloat()",
    "S": """($S + $S) ; $S.lowerAscii() ; $S.upperAscii() ; $S.trim() ; $S.charAt($I) ; $T[$I]
        $S.substring($I) ; $S.substring($I, $I) ; $S.replace($S, $S) ; $S.replace($S, $S, $I)
        $T.join() ; $T.join($S) ; string($I) ; string($U) ; string($A) ; $T.min() ; ($B ? $S : $S)
        $O.orValue($S) ; $S.find($R)""",
    "Q": "$Q.add($Q) ; $Q.sub($Q) ; $Q.add($I) ; $Q.sub($I)",
    "L": """[$I, $I] ; ($L + $L) ; $L.map(<I $I>) ; $L.filter(<I $B>) ; $L.map(<I $B, $I>)
        $T.map(<S $I>) ; $L.transformList(i, <I i + $I>)""",
    "T": """[$S] ; $S.split($S) ; $S.split($S, $I) ; $M.filter(<S $B>) ; $M.map(<S $S>) ; ($T + $T)
        $S.findAll($R) ; $S.findAll($R, $I)""",
    "M": "{$S: $I} ; {'a': $A, 'b': $A} ; device.attributes[$S]",
    "O": """optional.of($I) ; $O.or($O) ; $L[?$I] ; $M[?$S] ; $A.?a ; $O.a ; $O.optMap(<A $I>)
        $O.optFlatMap(<A $O>)""",
    "A": "dyn($I) ; dyn($U) ; dyn($D) ; dyn($S) ; dyn($Q) ; dyn($L) ; dyn($M) ; ($A + $A) ; $A.a",
}
DAMAGE = [*"()[]{}.,?:!-'\"\\ =&|1ue", " in ", "//", "\n", "null", "if", "0x"]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def expand(self, form, depth, scope):
        def part(match):
            if match[1]:
                name = f"x{len(scope)}"
                return f"{name}, " + self.expand(match[2], depth, [*scope, (name, match[1])])
            return self.of_type(match[3], depth - 1, scope)

        return re.sub(r"<([A-Z]) (.*)>(?=\))|\$([A-Z<=+^])", part, form)

    def of_type(self, wanted, depth, scope):
        if wanted in FORMS and self.random.random() < 0.025:
            wanted = self.random.choice("AAAAAIS")
        names = [name for name, type_ in scope if type_ == wanted]
        if names and self.random.random() < 0.6:
            return self.random.choice(names)
        is_leaf = wanted not in FORMS or depth <= 0 or self.random.random() < 0.35
        form = self.random.choice(choices((LEAVES if is_leaf else FORMS)[wanted]))
        return self.expand(form, depth, scope)

    def selector(self):
        form = self.random.choice(choices(FORMS["B"]))
        text = self.expand(form, self.random.randint(1, 4), [])
        text = text.replace("@", "device.attributes[#]").replace("#", f"'{DRIVER}'")
        if self.random.random() < 0.06:
            at, cut = self.random.randrange(len(text)), self.random.randint(0, 1)
            text = text[:at] + self.random.choice(DAMAGE) + text[at:][cut:]
        return text
