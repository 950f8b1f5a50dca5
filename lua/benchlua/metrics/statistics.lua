-- Student's t distribution, and estimates of a mean or a difference from a few runs.
local M = {}

---@class Estimate
---@field value number
---@field standard_error number
---@field freedom number degrees of freedom

---Stirling's series, after stepping up to where it is good to a double's precision.
---@param x number above 0
---@return number
local function log_gamma(x)
  local product = 1
  while x < 15 do
    product, x = product * x, x + 1
  end
  local series = 1 / (12 * x) - 1 / (360 * x ^ 3) + 1 / (1260 * x ^ 5) - 1 / (1680 * x ^ 7)
  return (x - 0.5) * math.log(x) - x + 0.5 * math.log(2 * math.pi) + series - math.log(product)
end

---The regularized incomplete beta function, by its hypergeometric series.
---@param x number
---@param a number
---@param b number
---@return number
local function incomplete_beta(x, a, b)
  if x <= 0 then return 0 end
  if x > (a + 1) / (a + b + 2) then return 1 - incomplete_beta(1 - x, b, a) end
  local term, sum, n = 1, 1, 0
  while term > sum * 1e-16 do
    term = term * x * (a + b + n) / (a + 1 + n)
    sum, n = sum + term, n + 1
  end
  local log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b)
  return math.exp(a * math.log(x) + b * math.log(1 - x) - log_beta) * sum / a
end

---The chance of a t at least this far from 0, on either side.
---@param t number
---@param freedom number
---@return number
function M.t_tails(t, freedom)
  return incomplete_beta(freedom / (freedom + t * t), freedom / 2, 0.5)
end

---The t beyond which the two tails hold `alpha`.
---@param alpha number
---@param freedom number
---@return number
function M.t_critical(alpha, freedom)
  local low, high = 1e-9, 1e9
  for _ = 1, 60 do
    local middle = math.sqrt(low * high)
    if M.t_tails(middle, freedom) > alpha then
      low = middle
    else
      high = middle
    end
  end
  return high
end

---@param values number[]
---@return number mean
---@return number variance of a sample; 0 for one value
function M.moments(values)
  local sum, squares = 0, 0
  for _, value in ipairs(values) do
    sum = sum + value
  end
  local mean = sum / #values
  for _, value in ipairs(values) do
    squares = squares + (value - mean) ^ 2
  end
  return mean, squares / math.max(1, #values - 1)
end

---@param values number[] two or more
---@return Estimate
function M.mean(values)
  local mean, variance = M.moments(values)
  return { value = mean, standard_error = math.sqrt(variance / #values), freedom = #values - 1 }
end

---The slope of the least-squares line through three points or more.
---@param x number[]
---@param y number[]
---@return Estimate
function M.slope(x, y)
  local mean_x, variance_x = M.moments(x)
  local mean_y, variance_y = M.moments(y)
  local covariance = 0
  for i = 1, #x do
    covariance = covariance + (x[i] - mean_x) * (y[i] - mean_y) / (#x - 1)
  end
  local slope = covariance / variance_x
  local unexplained = math.max(0, variance_y / variance_x - slope ^ 2)
  return { value = slope, standard_error = math.sqrt(unexplained / (#x - 2)), freedom = #x - 2 }
end

---The mean of b[i] - a[i].
---@param a number[]
---@param b number[]
---@return Estimate
function M.paired_difference(a, b)
  local differences = {}
  for i = 1, #a do
    differences[i] = b[i] - a[i]
  end
  return M.mean(differences)
end

---Welch's difference of means. A side with one run is taken to vary as the other does.
---@param a number[]
---@param b number[]
---@return Estimate
function M.unpaired_difference(a, b)
  local mean_a, variance_a = M.moments(a)
  local mean_b, variance_b = M.moments(b)
  local freedom = #a + #b - 2
  if #a == 1 or #b == 1 then
    variance_a, variance_b = variance_a + variance_b, variance_a + variance_b
  elseif variance_a + variance_b > 0 then
    local share = variance_a / #a / (variance_a / #a + variance_b / #b)
    freedom = 1 / (share ^ 2 / (#a - 1) + (1 - share) ^ 2 / (#b - 1))
  end
  return {
    value = mean_b - mean_a,
    standard_error = math.sqrt(variance_a / #a + variance_b / #b),
    freedom = freedom,
  }
end

---@class Interval
---@field low number
---@field high number
---@field p number for a true value of 0, after correction

---Intervals and p values that hold together at level `alpha`, by Holm's steps: the clearest result
---is tested at alpha / m, the next at alpha / (m - 1), and the levels stop easing at the first
---result that does not pass.
---@param estimates Estimate[]
---@param alpha number
---@return Interval[] in the same order
function M.holm(estimates, alpha)
  local order, raw_p, intervals = {}, {}, {}
  for i, estimate in ipairs(estimates) do
    if estimate.standard_error > 0 then
      order[#order + 1], raw_p[i] = i, M.t_tails(estimate.value / estimate.standard_error, estimate.freedom)
    else
      intervals[i] = { low = estimate.value, high = estimate.value, p = estimate.value == 0 and 1 or 0 }
    end
  end
  table.sort(order, function(i, j)
    return raw_p[i] < raw_p[j] or (raw_p[i] == raw_p[j] and i < j)
  end)
  local p, rivals = 0, #order
  for step, i in ipairs(order) do
    local estimate = estimates[i]
    p = math.max(p, math.min(1, raw_p[i] * (#order - step + 1)))
    local margin = estimate.standard_error * M.t_critical(alpha / rivals, estimate.freedom)
    intervals[i] = { low = estimate.value - margin, high = estimate.value + margin, p = p }
    if p < alpha then rivals = rivals - 1 end
  end
  return intervals
end

---The fewest samples among which one lies above a percentile with 99% certainty: 459 for p99.
---@param percent number between 0 and 100
---@return integer
function M.samples_needed(percent)
  return math.ceil(math.log(0.01) / math.log(math.max(percent, 100 - percent) / 100))
end

return M
