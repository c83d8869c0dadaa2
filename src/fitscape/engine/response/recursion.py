"""One generation of every model.

It is plain arithmetic, so that the same lines serve compiled complex numbers, arrays and jets.
A state is (mu, G, d, E) and the two earlier values of G and of E. G + d = A and E are the additive
and residual variances as the scale expresses them.
"""

from typing import Any

import numpy as np

from fitscape._arrays import Floats, Ints

# The places in p. DRIFT is 1 / Ne, LOCI is 1 / n_loci, and VGE is a Vme that the lines share.
MU1, A1, E1, DRIFT, LOCI, VM, KG, KC, THETA, S, KA, EPSILON, VEPS, D1, VME, VGE = range(16)
RA, KA1, KA2, KA3, RE, KE1, KE2, KE3 = range(16, 24)
CV = 24
"""The unit over the origin, so that 1 + CV mu is the mean relative to the founders'."""
LAGS = {RA: (KA1, KA2, KA3), RE: (KE1, KE2, KE3)}

# The places in a form, and the values of its SCALE and its MUTATION. FINITE adds two effects of
# having few breeders that the paper's model of drift leaves out.
SCALE, MUTATION, TREND, BULMER, CANALIZED, SQUARED, SHARED, FINITE = range(8)
ABSOLUTE, BY_MEAN, BY_VP, BY_VE = range(4)

State = tuple[Any, ...]


def neutral() -> Floats:
    p = np.zeros(CV + 1)
    p[[KA, KA1, KE1]] = 1
    return p


def exp(z: Any) -> Any:
    return np.e**z


def inverse(z: Any) -> Any:
    return 1 / z


def positive(z: Any) -> Any:
    return z * (z.real >= 0)


def founders(p: Any) -> State:
    G = p[A1] - p[D1]
    return p[MU1], G, p[D1], p[E1], G, G, p[E1], p[E1]


def variances(p: Any, form: Ints, state: State) -> State:
    """VA, VP, and the factor that turns A into VA."""
    A, E = positive(state[1] + state[2]), state[3]
    if form[SCALE] == BY_MEAN:
        relative = 1 + p[CV] * state[0]
        unit = relative * relative
        VA, VP = A * unit, (A + E) * unit
    elif form[SCALE] == BY_VP:
        VA, VP, unit = (1 - positive(1 - A)) * E, E, E
    else:
        VA, VP, unit = A, A + E, 1.0
    return VA, VP + 0.5 * (p[EPSILON] * p[EPSILON] + p[VEPS]) * VA * VA, unit


def step(
    p: Any, form: Ints, state: State, now: State, beta: Any, delta: Any, q: Any, push: Any
) -> State:
    """The next state. `now` is this one's `variances`, and drift among 1 / q adds `push` to mu."""
    mu, G, d, E, G2, G3, E2, E3 = state
    VA, VP, unit = now
    change = VA * (p[KA] * beta + p[S] * (mu - p[THETA])) + push
    share = 1.0 if form[SCALE] == ABSOLUTE else inverse(unit)
    next_G, next_d, next_E = G, d, E
    if form[TREND]:
        next_G = positive(p[RA] * p[A1] + p[KA1] * G + p[KA2] * G2 + p[KA3] * G3)
        next_E = positive(p[RE] * p[E1] + p[KE1] * E + p[KE2] * E2 + p[KE3] * E3)
        if form[SCALE] == BY_VP:
            next_G = 1 - positive(1 - next_G)
    if form[CANALIZED]:
        old, new = mu - p[THETA], mu + change - p[THETA]
        if form[SQUARED]:
            D = new * new - old * old
        else:
            D = new * np.sign(new.real) - old * np.sign(old.real)
        next_G, next_E = next_G * exp(p[KG] * D), next_E * exp(p[KC] * D)
    new_mutations = p[VM]
    if form[MUTATION] == BY_MEAN:
        new_mutations = p[VM] * (1 + p[CV] * mu) * (1 + p[CV] * mu)
    elif form[MUTATION] != ABSOLUTE:
        new_mutations = p[VM] * (VP if form[MUTATION] == BY_VP else VP - VA)
    gained = (new_mutations + 2 * p[EPSILON] * VA * change) * share
    next_G = next_G * (1 - 0.5 * p[DRIFT]) + gained
    if form[BULMER]:
        Q, kept = delta * VA * VA * inverse(VP) * share, 0.5 * (1 - p[DRIFT])
        next_G, next_d = next_G + kept * p[LOCI] * Q, kept * (d + (1 - p[LOCI]) * Q)
        if form[FINITE]:
            # Pairs among N breeders keep 1 - 2 / N of the variance among families, whatever Ne is.
            next_d = next_d - (q - 0.5 * p[DRIFT]) * (VA * share + Q)
    return mu + change, next_G, next_d, next_E, G, G2, E, E2


def wander(finite: Any, VA: Any, VP: Any, beta: Any, q: Any) -> Any:
    """The variance that drift adds to the mean."""
    if not finite:
        return VA * q
    # Chance also moves VA, by sqrt(2 q) of itself, and heritability and the response with it.
    lever = beta * VA * (1 - VA * inverse(VP))
    return (VA + 2 * lever * lever) * q


def drifted(
    p: Any, form: Ints, state: State, now: State, beta: Any, delta: Any, q: Any, u: Any, w: Any
) -> State:
    """The next state after drift among 1 / q breeders; u and w are standard normal."""
    push = (wander(form[FINITE], now[0], now[1], beta, q) + 1e-300) ** 0.5 * u
    mu, G, d, *rest = step(p, form, state, now, beta, delta, q, push)
    factor = 1 + np.sqrt(2 * q / np.maximum(1 - q, 0.5)) * w
    return mu, G * factor, d * factor, *rest
