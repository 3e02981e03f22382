from .combining import CombinedForecasts as CombinedForecasts
from .combining import combine_forecasts as combine_forecasts
from .display import ForecastDisplay as ForecastDisplay
