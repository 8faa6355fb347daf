name: paysluice_example
profile: paysluice

flags:
  send_anonymous_usage_stats: false
