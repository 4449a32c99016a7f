module.exports = { output: "export", trailingSlash: true, experimental: { cpus: 1 } };
