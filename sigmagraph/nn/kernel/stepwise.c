/* One position of a transformer decoder's layers, forward and backward. stepwise.py drives it.
 *
 * A Lanes value holds one number for each of several rows, so this reads as the code for a single
 * row and the compiler does the rest. No row's result depends on the others or on its place.
 * compiler.py defines REAL, as float or double, and LANE_BYTES and GROUP_ROWS.
 */
#include <stdint.h>
#include <string.h>
#include <tgmath.h>

typedef REAL Lanes __attribute__((vector_size(LANE_BYTES), aligned(sizeof(REAL))));
typedef __typeof__((Lanes){0} > 0) Bits;
/* Two tiles times BLOCK outputs fill the registers, and a GROUP of tiles stays in the cache. */
enum { LANES = sizeof(Lanes) / sizeof(REAL), BLOCK = LANE_BYTES == 64 ? 8 : 6, GROUP = GROUP_ROWS / LANES };
enum { FEED_FORWARD, ATTEND_TO_PAST, ATTEND_TO_SOURCE, OUTPUT };

#define EACH(i, n) for (long i = 0; i < (n); i++)
#define UNROLLED(i, n) _Pragma("GCC unroll 8") EACH(i, n)
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define ZERO ((Lanes){0})

/* x + leave(core(enter(norm(x)))), or for OUTPUT only enter(norm(x)). It mirrors _Fields in stepwise.py. */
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
    const REAL *row[LANES]; /* spare lanes repeat the last row */
    UNROLLED(r, LANES) row[r] = from + (first + LEAST(r, rows - 1)) * size;
    EACH(i, size) {
        Lanes column = ZERO;
        UNROLLED(r, LANES) column[r] = row[r][i];
        to[i] = column;
    }
}

static void store(REAL *to, const Lanes *from, long size, long first, long rows) {
    EACH(r, rows) UNROLLED(i, size) to[(first + r) * size + i] = ((const REAL *)from)[i * LANES + r];
}

static void keep(const Sublayer *s, Place at, REAL *to, const Lanes *from, long size) {
    if (to) store(to, from, size, at.position * s->rows + at.first, at.rows);
}

static void recall(const Sublayer *s, Place at, Lanes *to, const REAL *from, long size) {
    load(to, from, size, at.position * s->rows + at.first, at.rows);
}

/* BLOCK outputs from `first` on, for one tile or two, so that their sums run side by side. */
static inline __attribute__((always_inline)) void block(
    Lanes *y, const REAL *weight, const REAL *bias, const Lanes *x, long out, long in, long first, long tiles
) {
    Lanes sums[2][BLOCK];
    const REAL *row[BLOCK];
    UNROLLED(b, BLOCK) {
        row[b] = weight + LEAST(first + b, out - 1) * in;
        UNROLLED(t, tiles) sums[t][b] = ZERO + (bias ? bias[LEAST(first + b, out - 1)] : 0);
    }
    EACH(i, in) {
        __builtin_prefetch(weight + (first + BLOCK) * in + i * BLOCK); /* the next block's */
        UNROLLED(b, BLOCK) UNROLLED(t, tiles) sums[t][b] += row[b][i] * x[t * in + i];
    }
    UNROLLED(b, BLOCK) UNROLLED(t, tiles) y[t * out + LEAST(first + b, out - 1)] = sums[t][b];
}

/* y = weight x + bias, from [tiles, in] to [tiles, out]. The weights are fetched once for all. */
static void affine(Lanes *y, const REAL *weight, const REAL *bias, const Lanes *x, long out, long in, long tiles) {
    for (long first = 0; first < out; first += BLOCK) for (long t = 0; t < tiles; t += 2) {
        if (t + 1 < tiles) block(y + t * out, weight, bias, x + t * in, out, in, first, 2);
        else block(y + t * out, weight, bias, x + t * in, out, in, first, 1);
    }
}

static inline Lanes either(Bits first, Lanes a, Lanes b) {
    return (Lanes)(((Bits)a & first) | ((Bits)b & ~first));
}

/* e^x for x <= 0. In single precision it is 2^n e^r with a series for the small r, on all lanes. */
static inline Lanes exponential(Lanes x) {
    if (sizeof(REAL) > 4) {
        EACH(r, LANES) x[r] = exp(x[r]);
        return x;
    }
    const REAL rounding = 12582912; /* 1.5 * 2^23: a sum with it has n in its lowest bits */
    Lanes rounded = x * 1.44269504f + rounding, n = rounded - rounding, series = ZERO;
    Lanes r = x - n * 0.693359375f + n * 2.12194440e-4f; /* log 2, in two parts */
    static const REAL terms[] = {1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1, 1};
    UNROLLED(i, 8) series = series * r + terms[i];
    return either(x < -80, ZERO, series * (Lanes)((((Bits)rounded + 127) & 255) << 23));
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
    Lanes most = ZERO - (REAL)INFINITY, total = ZERO;
    EACH(p, count) shares[p] = dot(query, s->keys + slot(s, at, p, head), s->width / s->heads);
    if (s->bias) EACH(p, count) shares[p] += s->bias[at.tile * s->length + p];
    EACH(p, count) most = either(shares[p] > most, shares[p], most);
    EACH(p, count) total += shares[p] = exponential(shares[p] - most);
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
    EACH(i, size) to[i] = either(gate[i] <= 0, ZERO, x[i]);
}

static void normalise(const Sublayer *s, Place at, Lanes *normed, const Lanes *x) {
    long width = s->width;
    Lanes centre = mean(x, width);
    EACH(i, width) normed[i] = x[i] - centre;
    Lanes scale = dot(normed, normed, width) / (REAL)width + (REAL)s->eps;
    EACH(r, LANES) scale[r] = 1 / sqrt(scale[r]);
    EACH(i, width) normed[i] *= scale;
    keep(s, at, s->kept_normed, normed, width);
    keep(s, at, s->kept_scale, &scale, 1);
}

static void normalise_backward(const Sublayer *s, Place at, const Lanes *by_normed, Lanes *by_x) {
    long width = s->width;
    Lanes normed[width], scale;
    recall(s, at, normed, s->kept_normed, width);
    recall(s, at, &scale, s->kept_scale, 1);
    Lanes shift = mean(by_normed, width), stretch = dot(by_normed, normed, width) / (REAL)width;
    EACH(i, width) by_x[i] += scale * (by_normed[i] - shift - normed[i] * stretch);
}

/* x is [tiles, width], and the room after it is free. */
static void sublayer_forward(const Sublayer *s, const Place *at, long tiles, Lanes *x) {
    long width = s->width;
    Lanes *normed = x + tiles * width, *inner = normed + tiles * width, *mixed = inner + tiles * s->inner;
    Lanes *output = normed;
    EACH(t, tiles) normalise(s, at[t], normed + t * width, x + t * width);
    affine(s->kind == OUTPUT ? x : inner, s->enter, s->enter_bias, normed, s->inner, width, tiles);
    if (s->kind == OUTPUT) return;
    if (s->kind == FEED_FORWARD) gated(mixed, inner, inner, tiles * s->inner);
    else EACH(t, tiles) attend(s, at[t], inner + t * s->inner, mixed + t * s->mixed);
    EACH(t, tiles) keep(s, at[t], s->kept_mixed, mixed + t * s->mixed, s->mixed);
    affine(output, s->leave, s->leave_bias, mixed, width, s->mixed, tiles);
    EACH(i, tiles * width) x[i] += output[i];
}

static void sublayer_backward(const Sublayer *s, const Place *at, long tiles, Lanes *by_x) {
    long width = s->width;
    Lanes *by_normed = by_x + tiles * width, *by_inner = by_normed + tiles * width;
    Lanes *by_mixed = by_inner + tiles * s->inner;
    affine(by_mixed, s->leave_back, NULL, by_x, s->mixed, width, tiles);
    EACH(t, tiles) {
        Lanes *given = by_mixed + t * s->mixed, *found = by_inner + t * s->inner;
        if (s->kind == FEED_FORWARD) {
            recall(s, at[t], found, s->kept_mixed, s->mixed);
            gated(found, given, found, s->mixed);
        } else attend_backward(s, at[t], given, found);
        keep(s, at[t], s->by_output, by_x + t * width, width);
        keep(s, at[t], s->by_inner, found, s->inner);
    }
    affine(by_normed, s->enter_back, NULL, by_inner, width, s->inner, tiles);
    EACH(t, tiles) normalise_backward(s, at[t], by_normed + t * width, by_x + t * width);
}

/* The places of the group that begins at this row, and how many tiles it has. */
static long group_of(Place *at, long first, long rows, long position) {
    long tiles = 0;
    for (; tiles < GROUP && first < rows; first += LANES)
        at[tiles++] = (Place){first / LANES, first, LEAST(rows - first, LANES), position};
    return tiles;
}

/* Passes x, [rows, width], through all the sublayers in place; or its gradient back through them.
 * `room` holds 2 * width + inner + mixed numbers for each row of a group. */
void step(const Sublayer *sublayers, long count, REAL *x, Lanes *room, long position, long backward) {
    long rows = sublayers->rows, width = sublayers->width;
    Place at[GROUP];
    for (long first = 0; first < rows; first += GROUP * LANES) {
        long tiles = group_of(at, first, rows, position);
        EACH(t, tiles) load(room + t * width, x, width, at[t].first, at[t].rows);
        EACH(i, count) {
            if (backward) sublayer_backward(sublayers + count - 1 - i, at, tiles, room);
            else sublayer_forward(sublayers + i, at, tiles, room);
        }
        EACH(t, tiles) store(x, room + t * width, width, at[t].first, at[t].rows);
    }
}

/* y = weight x + bias, from [rows, in] to [rows, out]. `room` holds both for a group. */
void linear(REAL *y, const REAL *weight, const REAL *bias, const REAL *x, long rows, long out, long in, Lanes *room) {
    Place at[GROUP];
    for (long first = 0; first < rows; first += GROUP * LANES) {
        long tiles = group_of(at, first, rows, 0);
        Lanes *result = room + tiles * in;
        EACH(t, tiles) load(room + t * in, x, in, at[t].first, at[t].rows);
        affine(result, weight, bias, room, out, in, tiles);
        EACH(t, tiles) store(y, result + t * out, out, at[t].first, at[t].rows);
    }
}

/* Copies a row's lane of a [tiles of rows, length, size] cache, at `count` positions from `first`. */
static void copy_lane(Lanes *cache, long length, long size, long to, long from, long first, long count) {
    Lanes *target = cache + (to / LANES * length + first) * size;
    const Lanes *origin = cache + (from / LANES * length + first) * size;
    EACH(i, count * size) ((REAL *)(target + i))[to % LANES] = ((const REAL *)(origin + i))[from % LANES];
}

/* Makes rows copies of others. A move is the two rows, and how many of their origins agree: first
 * the source, and then each position. What agrees is left alone. */
void copy_rows(const Sublayer *sublayers, long count, long position, const int64_t (*moves)[3], long moved) {
    EACH(i, count) EACH(m, moved) {
        const Sublayer *s = sublayers + i;
        long to = moves[m][0], from = moves[m][1], agree = moves[m][2], first = 0, number = 0;
        if (s->kind == ATTEND_TO_PAST) first = agree ? agree - 1 : 0, number = position - first;
        if (s->kind == ATTEND_TO_SOURCE && !agree) number = s->length;
        if (!number) continue;
        copy_lane(s->keys, s->length, s->width, to, from, first, number);
        copy_lane(s->values, s->length, s->width, to, from, first, number);
        if (s->bias) copy_lane(s->bias, s->length, 1, to, from, first, number);
    }
}
