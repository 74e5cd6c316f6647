/* One position of a transformer decoder's layers, forward and backward. stepwise.py drives it.
 *
 * A Lanes value holds one number for each of several rows, so this reads as the code for a single
 * row and the compiler does the rest. Compiled with REAL as float or double.
 */
#include <string.h>
#include <tgmath.h>

typedef REAL Lanes __attribute__((vector_size(32), aligned(sizeof(REAL))));
enum { LANES = sizeof(Lanes) / sizeof(REAL), BLOCK = 8, GROUP = 16 };
enum { FEED_FORWARD, ATTEND_TO_PAST, ATTEND_TO_SOURCE };

#define EACH(i, n) for (long i = 0; i < (n); i++)
#define ZERO ((Lanes){0})

/* x + leave(core(enter(norm(x)))). It mirrors _Fields in stepwise.py. */
typedef struct {
    long kind, rows, width, heads, inner, mixed, length;
    double eps;
    REAL *enter, *enter_bias, *leave, *leave_bias;  /* [out, in] */
    REAL *enter_back, *leave_back;                  /* their transposes */
    REAL *rotations;                                /* [length, head width]: cosine, sine, ... */
    Lanes *keys, *values, *by_keys, *by_values;     /* [tiles of rows, length, width] */
    Lanes *bias;                                    /* [tiles of rows, length], or null */
    /* [positions, rows, size]; null when no gradient is wanted */
    REAL *kept_normed, *kept_scale, *kept_queries, *kept_mixed, *by_inner, *by_output;
} Sublayer;

/* The rows that share a Lanes value, at one position. */
typedef struct { long tile, first, rows, position; } Place;

static void load(Lanes *to, const REAL *from, long size, long first, long rows) {
    EACH(i, size) to[i] = ZERO;
    EACH(r, rows) EACH(i, size) ((REAL *)to)[i * LANES + r] = from[(first + r) * size + i];
}

static void store(REAL *to, const Lanes *from, long size, long first, long rows) {
    EACH(r, rows) EACH(i, size) to[(first + r) * size + i] = ((const REAL *)from)[i * LANES + r];
}

static void keep(const Sublayer *s, Place at, REAL *to, const Lanes *from, long size) {
    if (to) store(to, from, size, at.position * s->rows + at.first, at.rows);
}

static void recall(const Sublayer *s, Place at, Lanes *to, const REAL *from, long size) {
    load(to, from, size, at.position * s->rows + at.first, at.rows);
}

/* y = weight x + bias, several outputs at once so that their sums run side by side. */
static void affine(Lanes *y, const REAL *weight, const REAL *bias, const Lanes *x, long out, long in) {
    long o = 0;
    for (; o + BLOCK <= out; o += BLOCK) {
        Lanes sums[BLOCK] = {0};
        EACH(i, in) {
            __builtin_prefetch(weight + (o + BLOCK) * in + i * BLOCK); /* the next block's */
#pragma GCC unroll 8
            EACH(b, BLOCK) sums[b] += weight[(o + b) * in + i] * x[i];
        }
        EACH(b, BLOCK) y[o + b] = sums[b];
    }
    for (; o < out; o++) {
        y[o] = ZERO;
        EACH(i, in) y[o] += weight[o * in + i] * x[i];
    }
    if (bias) EACH(i, out) y[i] += bias[i];
}

static inline Lanes dot(const Lanes *a, const Lanes *b, long size) {
    Lanes even = ZERO, odd = ZERO; /* every size here is even */
    for (long i = 0; i < size; i += 2) even += a[i] * b[i], odd += a[i + 1] * b[i + 1];
    return even + odd;
}

static inline void add_scaled(Lanes *restrict to, Lanes scale, const Lanes *from, long size) {
    EACH(i, size) to[i] += scale * from[i];
}

static Lanes mean(const Lanes *x, long size) {
    Lanes sum = ZERO;
    EACH(i, size) sum += x[i];
    return sum / (REAL)size;
}

/* Rotary positions, for the queries and the keys that follow them. A sense of -1 undoes them. */
static void rotate(const Sublayer *s, Lanes *x, long position, REAL sense) {
    long size = s->width / s->heads;
    const REAL *turn = s->rotations + position * size;
    EACH(head, 2 * s->heads) for (long i = 0; i < size; i += 2) {
        Lanes *pair = x + head * size + i, a = pair[0], b = pair[1];
        pair[0] = a * turn[i] - b * (sense * turn[i + 1]);
        pair[1] = b * turn[i] + a * (sense * turn[i + 1]);
    }
}

static long seen(const Sublayer *s, Place at) {
    return s->kind == ATTEND_TO_PAST ? at.position + 1 : s->length;
}

/* Where a head's part of a key or a value begins. */
static long slot(const Sublayer *s, Place at, long position, long head) {
    return (at.tile * s->length + position) * s->width + head * (s->width / s->heads);
}

/* The softmax of one head's scores. Queries come scaled. */
static void share_out(const Sublayer *s, Place at, long head, const Lanes *query, Lanes *shares) {
    long count = seen(s, at);
    REAL most[LANES], *each = (REAL *)shares;
    Lanes total = ZERO;
    EACH(p, count) shares[p] = dot(query, s->keys + slot(s, at, p, head), s->width / s->heads);
    if (s->bias) EACH(p, count) shares[p] += s->bias[at.tile * s->length + p];
    EACH(r, LANES) most[r] = each[r];
    EACH(p, count) EACH(r, LANES) most[r] = each[p * LANES + r] > most[r] ? each[p * LANES + r] : most[r];
    EACH(p, count) EACH(r, LANES) each[p * LANES + r] = exp(each[p * LANES + r] - most[r]);
    EACH(p, count) total += shares[p];
    total = 1 / total;
    EACH(p, count) shares[p] *= total;
}

static void attend(const Sublayer *s, Place at, Lanes *inner, Lanes *mixed) {
    long width = s->width, size = width / s->heads, count = seen(s, at);
    Lanes shares[count];
    if (s->kind == ATTEND_TO_PAST) {
        rotate(s, inner, at.position, 1);
        memcpy(s->keys + slot(s, at, at.position, 0), inner + width, width * sizeof(Lanes));
        memcpy(s->values + slot(s, at, at.position, 0), inner + 2 * width, width * sizeof(Lanes));
    }
    keep(s, at, s->kept_queries, inner, width);
    EACH(i, width) mixed[i] = ZERO;
    EACH(head, s->heads) {
        share_out(s, at, head, inner + head * size, shares);
        EACH(p, count) add_scaled(mixed + head * size, shares[p], s->values + slot(s, at, p, head), size);
    }
}

/* The shares are worked out again: keeping them would take memory quadratic in the length. */
static void attend_backward(const Sublayer *s, Place at, const Lanes *by_mixed, Lanes *by_inner) {
    long width = s->width, size = width / s->heads, count = seen(s, at);
    Lanes queries[width], shares[count], by_shares[count];
    recall(s, at, queries, s->kept_queries, width);
    EACH(i, width) by_inner[i] = ZERO;
    EACH(head, s->heads) {
        const Lanes *query = queries + head * size, *given = by_mixed + head * size;
        Lanes expected = ZERO;
        share_out(s, at, head, query, shares);
        EACH(p, count) {
            by_shares[p] = dot(given, s->values + slot(s, at, p, head), size);
            expected += shares[p] * by_shares[p];
        }
        EACH(p, count) {
            long here = slot(s, at, p, head);
            Lanes by_score = shares[p] * (by_shares[p] - expected);
            add_scaled(by_inner + head * size, by_score, s->keys + here, size);
            add_scaled(s->by_keys + here, by_score, query, size);
            add_scaled(s->by_values + here, shares[p], given, size);
        }
    }
    if (s->kind == ATTEND_TO_PAST) { /* every later position has added its part by now */
        memcpy(by_inner + width, s->by_keys + slot(s, at, at.position, 0), width * sizeof(Lanes));
        memcpy(by_inner + 2 * width, s->by_values + slot(s, at, at.position, 0), width * sizeof(Lanes));
        rotate(s, by_inner, at.position, -1);
    }
}

/* x where the gate is above zero, and otherwise zero. */
static void gated(Lanes *to, const Lanes *x, const Lanes *gate, long size) {
    EACH(i, size) to[i] = (Lanes)((__typeof__(x[i] > 0))x[i] & ~(gate[i] <= 0));
}

static void sublayer_forward(const Sublayer *s, Place at, Lanes *x) {
    long width = s->width;
    Lanes normed[width], inner[s->inner], mixed[s->mixed], output[width], centre = mean(x, width);
    EACH(i, width) normed[i] = x[i] - centre;
    Lanes scale = dot(normed, normed, width) / (REAL)width + (REAL)s->eps;
    EACH(r, LANES) scale[r] = 1 / sqrt(scale[r]);
    EACH(i, width) normed[i] *= scale;
    affine(inner, s->enter, s->enter_bias, normed, s->inner, width);
    if (s->kind == FEED_FORWARD) gated(mixed, inner, inner, s->inner);
    else attend(s, at, inner, mixed);
    affine(output, s->leave, s->leave_bias, mixed, width, s->mixed);
    EACH(i, width) x[i] += output[i];
    keep(s, at, s->kept_normed, normed, width);
    keep(s, at, s->kept_scale, &scale, 1);
    keep(s, at, s->kept_mixed, mixed, s->mixed);
}

static void sublayer_backward(const Sublayer *s, Place at, Lanes *by_x) {
    long width = s->width;
    Lanes by_mixed[s->mixed], by_inner[s->inner], by_normed[width], normed[width], scale;
    affine(by_mixed, s->leave_back, NULL, by_x, s->mixed, width);
    if (s->kind == FEED_FORWARD) {
        recall(s, at, by_inner, s->kept_mixed, s->mixed);
        gated(by_inner, by_mixed, by_inner, s->mixed);
    } else attend_backward(s, at, by_mixed, by_inner);
    keep(s, at, s->by_output, by_x, width);
    keep(s, at, s->by_inner, by_inner, s->inner);
    affine(by_normed, s->enter_back, NULL, by_inner, width, s->inner);
    recall(s, at, normed, s->kept_normed, width);
    recall(s, at, &scale, s->kept_scale, 1);
    Lanes shift = mean(by_normed, width), stretch = dot(by_normed, normed, width) / (REAL)width;
    EACH(i, width) by_x[i] += scale * (by_normed[i] - shift - normed[i] * stretch);
}

static Place place_of(long tile, long rows, long position) {
    long first = tile * LANES;
    return (Place){tile, first, rows - first < LANES ? rows - first : LANES, position};
}

/* Passes x, [rows, width], through all the sublayers in place; or its gradient back through them.
 * A group of tiles takes each sublayer together, while its weights are in the processor's cache. */
void step(const Sublayer *sublayers, long count, long position, long backward, REAL *x) {
    long rows = sublayers->rows, width = sublayers->width, tiles = (rows + LANES - 1) / LANES;
    Lanes lanes[GROUP][width];
    Place at[GROUP];
    for (long first = 0; first < tiles; first += GROUP) {
        long group = tiles - first < GROUP ? tiles - first : GROUP;
        EACH(t, group) at[t] = place_of(first + t, rows, position);
        EACH(t, group) load(lanes[t], x, width, at[t].first, at[t].rows);
        EACH(i, count) EACH(t, group) {
            if (backward) sublayer_backward(sublayers + count - 1 - i, at[t], lanes[t]);
            else sublayer_forward(sublayers + i, at[t], lanes[t]);
        }
        EACH(t, group) store(x, lanes[t], width, at[t].first, at[t].rows);
    }
}
