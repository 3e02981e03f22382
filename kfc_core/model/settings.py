"""The numbers that shape a KFC model, each with its reason.

They were chosen on the training parts of the benchmarks' frames and on other splits of the small
tables. Thresholds that change only the speed stand beside the code that they serve.
"""

# Members and stopping

#: A member holds out one of this many parts. Shrinkage makes the stopping point matter little, so
#: the part is small; on a short table it is larger, so that it still has `HELD_OUT_ROWS` rows.
MOST_PARTS, FEWEST_PARTS, HELD_OUT_ROWS = 12, 6, 40
#: A longer table is shared out among the members. Their mean still draws on every row.
MEMBER_ROWS = 200_000
#: Held-out rows beyond these do not move the stopping point.
MOST_HELD_OUT = 20_000
#: The rungs of ``max_rungs="auto"``. The tables that reach it gain under 1% from twice as many.
MAX_RUNGS = 270
#: Many outputs make each rung dear, and gain most from the fine rungs: their budget shrinks by
#: this power of the number of outputs.
OUTPUT_DISCOUNT = 0.35
#: At most this many fine rungs end a member, and at most this share of ``max_rungs``.
FINE_RUNGS, FINE_SHARE = 18, 0.25
#: A member stops after this many rungs without a better held-out loss. A coarse rung tries one
#: set of columns, so it takes many misses to give up; fine rungs are all much alike.
PATIENCE, FINE_PATIENCE = 30, 3
#: Progress is a fall of the held-out loss by this share of it, plus this share of the baseline's.
TOLERANCE, NEGLIGIBLE = 1e-3, 2e-5
#: The members' mean overfits later than each member does. So a member keeps up to this many
#: times the coarse rungs of its best turn, plus a few, unless they raise its held-out loss by
#: `HARM` standard errors.
OVERRUN, EXTRA_RUNGS, HARM = 2.0, 4, 1.0
#: With groups, rungs stay only once they lower the loss by this many standard errors. Those come
#: from the groups, so few groups are held out in as few as `FEWEST_GROUP_PARTS` parts.
GROUP_PROOF, FEWEST_GROUP_PARTS = 1.5, 4
#: The rungs of a member that has no row to spare.
RUNGS_UNCHECKED = 10

# Features

#: The quantiles between which a column's even scale is straight; closer in the tails.
KNOTS = (0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)
#: The even scale is this much rank, and otherwise standard score. Ranks undo skew; scores keep a
#: gap between clusters of values, and a linear law near to straight.
RANK_SHARE = 0.5
#: No even feature exceeds this, so that a rare flag does not take over a partition.
EVEN_LIMIT = 8.0
#: The bulk of a column is all but this share of its distinct values on each side.
TAIL_SHARE = 0.01
#: Values this many times the bulk's span beyond it get a slope of their own, so that they are
#: neither trusted nor discarded, and do not flatten the rest of the column.
FENCE = 10.0
#: The global model follows a column beyond its training range for one span, or up to this many on
#: a heavy tail. Farther values count as mistakes, and are read as the end of the range.
MOST_REACH = 10.0
#: Above this many columns, rungs see only those that pass a screening test, and `COMPONENTS`
#: principal components: a rung's search costs the square of their number.
MOST_COLUMNS, COMPONENTS = 128, 32
#: Where a wide table has many categories, those with up to this many levels are screened too.
SCREENED_LEVELS = 5
#: A row's target statistic comes from the other folds of this many.
STATISTIC_FOLDS = 8
#: In a target statistic, no row weighs more than this quantile of the weights.
HEAVY_ROW = 0.95
#: The prior of a level's mean is worth between these numbers of rows.
PRIOR_ROWS = (0.2, 200.0)
#: Among many classes, a category gets statistics for this many directions of the target.
STATISTIC_DIRECTIONS = 2
#: With more levels than this, how common a level is becomes a feature too.
COUNTED_LEVELS = 8

# Proposals (K)

#: The global linear model is refitted every this many rungs, to undo what the others distort.
GLOBAL_EVERY = 12
#: On a wide table a member opens with this many Newton steps of a linear model on all columns.
WIDE_STEPS = 7
#: The first rungs are k-means clusters, which are the right model where a table has real groups.
OPENING_RUNGS = 2
#: In this many first rungs, a date's trend and its cycles take turns. Together they would take a
#: late one-off event for a change of the cycle, and repeat it ever after. It is below `PATIENCE`.
TIMING_APART = 24
#: Later, k-means clusters get between these shares of the rungs, by their held-out gain.
CENTRES_SHARE = (0.05, 0.3)
#: That gain is a running mean over about this many rungs of a kind.
GAIN_MEMORY = 8
#: The numbers of k-means clusters to draw from, and the rows that each should have.
CENTRES, ROWS_PER_CENTRE = (3, 4, 6, 8, 12, 16, 24, 32), 30
#: The range of the number of columns that k-means clusters span; and the same for fine rungs.
CENTRES_COLUMNS, FINE_COLUMNS = (2, 10), (5, 18)
#: Rounds of Lloyd's algorithm, and their rows. Variety is worth as much here as convergence.
LLOYD_ROUNDS, LLOYD_ROWS = 3, 1000
#: The standard deviation of the random log weight of each column, which varies the partitions.
CENTRES_JITTER, FINE_JITTER = 0.3, 0.7
#: A fine cluster has one of these numbers of rows, and a rung at most `MOST_FINE_CLUSTERS`.
FINE_ROWS, MOST_FINE_CLUSTERS = (8, 16, 32), 384
#: ... and at most this many clusters times outputs, which bounds the model's size.
FINE_CELLS = 6000
#: A fine cluster has slopes in at most this many of its columns: its few rows support no more.
FINE_SLOPES = 8
#: A grid has this many cuts, so up to 16 cells, on one of these numbers of columns.
GRID_CUTS, GRID_COLUMNS = 4, (1, 2, 2, 3, 3, 4)
#: The places where a column may be cut.
BINS = 128
#: Columns and cuts are chosen on a window of the rows: this share of them, within these bounds.
WINDOW_SHARE, WINDOW_ROWS = 0.125, (2048, 16_384)
#: The prior of a cell's mean in that search, in rows.
SEARCH_PENALTY = 10.0
#: A column is drawn with odds of its score to this power. Always taking the best overfits.
GREED = 3.0
#: ... times its importance to this power, where importance is a running mean of past evidence.
IMPORTANCE_POWER, IMPORTANCE_MEMORY = 0.7, 0.98
#: The columns share this much importance at the start, and this much more after each rung, so that
#: none is ever out of reach.
IMPORTANCE_PRIOR, IMPORTANCE_DRIFT = 24.0, 0.0024
#: A rung's evidence for a column, in standard errors, is raised by the first of these and capped at
#: the second, and then taken to this power, which lets a few strong columns stand out from noise.
EVIDENCE_RANGE, EVIDENCE_POWER = (1.2, 40.0), 1.5
#: Clusters leave out a drawn column whose odds are below this share of the best one's.
FAINT = 0.3
#: Every this many grids, one starts from the best pair of columns, which finds interactions that
#: have no main effect.
PAIR_EVERY = 10
#: A category's levels get up to this share of the rungs, and fewer once they show no evidence.
LEVELS_SHARE = 0.2
#: A category without evidence keeps these odds, against 1 for one with two standard errors of it.
LEVELS_FLOOR = 0.05

# Steps (F)

#: The share of a Newton step that a rung takes, by its kind. Damping averages over the luck of the
#: partitions.
STEP = {"global": 0.5, "grid": 0.35, "centres": 0.35, "levels": 0.7, "fine": 0.33}
#: The first global step grows toward a whole one for a slope whose gain, in units of the noise, is
#: well above this. So a clear trend belongs to the model that extends it beyond the training range.
CLEAR_GAIN = 200.0
#: The ridge penalty by kind, in rows. That of a category's levels is only a floor under its
#: empirical Bayes estimate.
PENALTY = {"global": 3.0, "grid": 6.0, "centres": 6.0, "levels": 0.3, "fine": 2.0}
#: The global model's penalties start there, and follow each column's relevance for this many
#: rounds. The columns' mean counts as this many degrees of freedom, and the last is a floor.
RELEVANCE_ROUNDS, RELEVANCE_POOLING, LEAST_PENALTY = 3, 0.3, 0.3
#: The difference of two close columns, as of a start and an end, has far less information than one
#: row. So a slope of this many standard errors starts from this penalty, and has it as its floor.
PROOF, PROVEN_PENALTY = 5.0, 1e-3
#: A step shrinks by this share of the James-Stein factor, degrees of freedom over gain. Fine rungs
#: leave no such evidence in their own rows, so held-out rows alone judge them.
SHRINKAGE = {"global": 1.0, "grid": 0.5, "centres": 0.5, "levels": 0.0, "fine": 0.0}
#: A grid takes at least this share of its step. Earlier rungs deflate the residuals in the very
#: directions that it tests, so its gain understates it.
LEAST_STEP = 0.4
#: Well below this many rows, a grid's or a clustering's gain is mostly that of choosing it. They
#: then shrink by this much more, with no least step, and the first global step is whole.
SHORT_TABLE, SHORT_SHRINKAGE = 1000, 0.4
#: A step grows with its gain per degree of freedom to this power: strong signal needs less damping.
BOLDNESS = 0.15
#: Under a smaller ``max_rungs``, steps grow by the shortfall to this power.
HASTE = 0.3
#: A slope's penalty scales with its column's variance within the clusters, plus this floor.
SPREAD_FLOOR = 0.05
#: A floor under the log loss's Hessian keeps a step short where the model is sure, and wrong.
HESSIAN_FLOOR = 0.02

# More than two classes

#: One Hessian stands for all classes, so the global model converges slowly. Its step is repeated
#: while it lowers the held-out loss by this share.
GLOBAL_GAIN = 0.04
#: With very many classes the rungs run out while the scores are still too flat. The held-out rows
#: scale their sum, by a factor whose logarithm has this prior standard deviation.
CALIBRATION_SPREAD = 0.15

# Monotonic constraints

#: A local rung can only steepen a constrained column. The global model must undo what is too
#: steep, so it is refitted every this many rungs, has this many knots in such a column, and takes
#: this share of a step that flattens.
CONSTRAINED_EVERY, CONSTRAINED_KNOTS, UNDO = 4, 33, 0.95

# The target

#: A lone target this many times the span of all the others away from them is taken for a mistake,
#: if there are at least `FEWEST_FOR_MISTAKE` distinct values to judge by.
MISTAKE, FEWEST_FOR_MISTAKE = 100.0, 10
#: With no negative target, predictions stay above this share of the mean, or half the least
#: positive target if that is lower. A mean of 0 would call a positive count impossible.
POSITIVE_FLOOR = 0.01
#: Under a log link, predictions stay below this many times the largest target.
LOG_LINK_LIMIT = 10.0
#: An end of the range that this share of the rows, and five at least, lie on is a hard limit.
AT_LIMIT, FEWEST_AT_LIMIT = 0.01, 5

# Partitions of a given size (an explicit n_clusters, or the steps used alone)

#: ``KStep`` alone makes a ladder of these sizes, while a cluster has `LADDER_ROWS` rows.
LADDER, LADDER_ROWS = (4, 12, 36, 108, 324), 10
#: A column's weight in a partition is its mean squared local slope to this power.
RELEVANCE_POWER = 0.2
#: With so few partitions, the global model must be curved: it has this many ramps in all, and
#: between these numbers of knots in each column.
ADDITIVE_RAMPS, ADDITIVE_KNOTS = 300, (2, 8)
#: Damped steps on each given partition. Shrinkage ends them sooner where the signal is spent.
PASSES = 6
#: With pooling, a scikit-learn local model is mixed with this share of one fitted on all rows.
OVERALL_SHARE = 0.3
#: Local models that stand alone get one cluster for this many rows, and between these numbers.
ROWS_PER_MODEL, SEPARATE_CLUSTERS = 150, (2, 8)
#: A cluster gets a model of its own from two more rows than columns, within these bounds.
SEPARATE_ROWS = (8, 30)
