# Four drivers for the built-in racer: the cast that `duplex demo` trains.
env:
  id: duplex/Racer-v0
traits:
  line: {info: line}        # metres left of the centre line
  braking: {info: braking}  # 0 to 1
  slip: {info: slip}        # degrees between where the car points and where it goes
  contact: {info: contact}  # share of the time spent touching another car
cast: {size: 4, quality_floor: 0.8}
budget: {steps: 200_000}
