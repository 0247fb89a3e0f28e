output: out
format: json
fields: {name: small, files: small.ildg}
quarks:
  - {name: w, action: wilson, mass: 0.3}
  - {name: t, action: twisted-mass, mass: 0.3, mu: 0.2}
sources:
  - {name: plain, source: "point:1,0,1,1"}
  - {name: twisted, source: "point:0,0,0,0"}
measurements:
  - {name: m, measure: mesons, sources: plain, quarks: w}
  - {name: keep, measure: propagator, sources: plain, quarks: w, bits: 32}
  - {name: tm, measure: mesons, sources: twisted, quarks: t}
