"""The numbers that shape a default KFC model, each with its reason.

They were chosen on splits of the training parts of the benchmarks' tables, where the loss is flat
around most of them. Guards against outliers, limits of size and the numbers of the other paths
stand beside the code that they serve.
"""

# Members and early stopping

#: A member holds out one of between these numbers of parts. Shrinkage makes the stopping point
#: matter little, so the part is small; on a short table it is larger, to have `HELD_OUT_ROWS` rows.
PARTS, HELD_OUT_ROWS = (6, 12), 40
#: A longer table is shared out among the members. Their mean still draws on every row.
MEMBER_ROWS = 200_000
#: The rungs of ``max_rungs="auto"``. Only tables with little noise reach it.
MAX_RUNGS = 500
#: Many outputs make each rung dear: their budget shrinks by this power of their number.
OUTPUT_DISCOUNT = 0.35
#: At most this many fine rungs end a member.
FINE_RUNGS = 24
#: A member stops after this many rungs without progress. A coarse rung tries one set of columns,
#: so it takes many misses to give up; fine rungs are all much alike.
PATIENCE, FINE_PATIENCE = 25, 3
#: Progress is a fall of the held-out loss by this share of it.
TOLERANCE = 1e-3
#: The members' mean overfits later than each member does. So a member keeps up to this many times
#: the coarse rungs of its best round, unless they raise its held-out loss by a standard error.
OVERRUN = 1.7
#: With groups, rungs stay only once they lower the loss by this many standard errors.
GROUP_PROOF = 1.5
#: With very many classes the rungs run out while the scores are still too flat. The held-out rows
#: scale their sum, by a factor whose logarithm has this prior standard deviation.
CALIBRATION_SPREAD = 0.15

# Features

#: No ranked feature exceeds this, so that a rare flag does not take over a partition.
RANKED_LIMIT = 8.0
#: Above this many columns, rungs see only those that pass a screening test, and `COMPONENTS`
#: principal components: the global model costs the square of their number.
WIDE_TABLE, COMPONENTS = 128, 32
#: Up to this many levels a category gets an indicator for each, and above it target statistics.
INDICATED_LEVELS = 6
#: A row's target statistic comes from the other folds of this many.
STATISTIC_FOLDS = 8
#: Among many classes, a category gets statistics for this many directions of the target.
STATISTIC_DIRECTIONS = 2
#: A number with this many rows for each value may name an entity, so its values are levels too.
LEVEL_ROWS = 5
#: A column has this many bins for each root of the number of rows, from 32 to 256.
BINS_PER_ROOT = 2.0

# Proposals (K)

#: The global model takes a step at gaps that grow to this many rungs, to undo what others distort.
GLOBAL_EVERY = 20
#: It takes another at once while a step lowers the held-out loss by this share.
GLOBAL_GAIN = 0.04
#: Levels get up to this share of the rungs, and fewer once they show no evidence.
LEVELS_SHARE = 0.27
#: Bisections get between these shares of the others, by their held-out gain beside that of trees.
BISECTION_SHARE = (0.1, 0.3)
#: A column's importance is the gain of its cuts beyond this many times the noise, which is about
#: what the best of many cuts gains by chance.
CHANCE_GAIN = 5.0
#: The columns share this much importance equally, so that none is ever out of reach.
LEAST_SHARE = 0.1
#: A tree is grown on this share of the rows and of the columns, but on at most so many columns.
SUBSAMPLE, TREE_COLUMNS = 0.8, 20
#: Noise of this standard deviation is added to the root of each column's gain, as always taking
#: the best overfits.
CUT_JITTER = 0.6
#: The typical number of leaves of the first trees, on 10,000 rows. It goes with the root of that.
LEAVES = 20
#: The held-out gain moves it by about this share with each tree, where those rows are many.
LEAVES_DRIFT = 0.2
#: A leaf has at least this Hessian, in rows.
LEAST_LEAF = 5.0
#: A leaf, or a level, has slopes in this many columns. None would raise the loss by 1%.
SLOPES = 3
#: The standard deviation of the random log weight of a bisection's columns, which varies them.
WEIGHT_JITTER = 0.5
#: A coarse bisection has at most this many clusters, each of at least as many rows.
COARSE_CLUSTERS = 32
#: A fine cluster has between these numbers of rows.
FINE_ROWS = (8, 32)
#: A fine rung has at most this many clusters, times the root of the outputs, which bounds its size.
FINE_CLUSTERS = 600

# Steps (F)

#: The share of its Newton step that a tree takes. Damping averages over the luck of the partitions.
LEARNING_RATE = 0.24
#: It grows by this power of a shortfall of ``max_rungs``, and of the rows beyond so many.
RATE_POWER, LONG_TABLE = 0.3, 30_000
#: Clusters were not chosen for their residuals, so they take this many times a tree's share; and
#: levels, which are shrunk as random effects, this many.
CLUSTER_BOOST, LEVELS_BOOST = 1.6, 2.7
#: The ridge penalty, in rows; that of a fine cluster; and the least of any other.
PENALTY, FINE_PENALTY, LEAST_PENALTY = 8.0, 2.0, 0.3
#: A coarse rung's step shrinks by this share of the James-Stein factor, degrees of freedom over
#: gain. Fine rungs leave no such evidence in their own rows, so held-out rows alone judge them.
SHRINKAGE = 0.7
#: The share of its step that the global model takes.
GLOBAL_RATE = 0.6
#: Its first step grows toward a whole one for a slope whose gain, in units of the noise, is well
#: above this. So a clear trend belongs to the model that extends it beyond the training range.
CLEAR_GAIN = 100.0
#: A floor under the log loss's Hessian keeps a step short where the model is sure, and wrong.
HESSIAN_FLOOR = 0.015
