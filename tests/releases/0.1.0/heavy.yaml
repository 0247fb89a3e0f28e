output: heavy
format: json
fields: {name: free, files: free.npy}
quarks: {action: staggered, mass: 3}
sources: {source: "point:0,0,0,0"}
measurements: {measure: mesons}
