env: {id: HalfCheetah-v5}
traits:
  height: {observation: 0}
  pitch: {observation: 1}
  back_thigh: {observation: 2}
  back_shin: {observation: 3}
  front_thigh: {observation: 5}
  front_shin: {observation: 6}
budget: {steps: 240_000}
