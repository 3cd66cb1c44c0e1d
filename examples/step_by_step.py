"""Run Lloyd's algorithm on sixteen numbers, one step at a time."""

import kmeans_fast as kf

numbers = [3, 8, 1, 3, 7, 5, 2, 3, 8, 9, 10, 14, 9, 20, 24, 23]
steps = []
fit = kf.kmeans(numbers, 3, init=[18, 12, 6], callback=steps.append)

for step in steps:
    centers = step.centers.ravel().round(2).tolist()
    print(f"step {step.iteration}: centers {centers}, inertia {step.inertia:.2f}")
for j in range(fit.k):
    print(f"cluster {j}:", sorted(numbers[row] for row in fit.members(j)))

panels = kf.plot.steps(steps, numbers)
panels[0].figure.savefig("step_by_step.png")
