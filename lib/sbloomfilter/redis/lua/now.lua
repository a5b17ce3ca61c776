local function now()
  local time = call('TIME')
  return time[1] * 1000 + time[2] / 1000
end

