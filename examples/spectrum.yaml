# The pion and the rho of quenched Wilson quarks at beta 6.0 and kappa 0.155. Run: quarkctl batch spectrum.yaml
output: spectrum-results
fields:
  - name: b6.0
    dims: [24, 24, 24, 48]
    beta: 6.0
    therm: 500
    skip: 100
    count: 40
quarks:
  - {name: light, action: wilson, kappa: 0.155, tol: 1e-10}
sources:
  - name: smeared
    source: ["point:0,0,0,0", "point:12,12,12,24"]
    smear-source: gaussian:6,60
    smear-links: ape-3d:0.6,20
measurements:
  - {measure: mesons, channels: [pion, rho], fit: [10, 20]}
  - {measure: nucleon, fit: [8, 13]}
