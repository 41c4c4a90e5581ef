// The server embeds exactly these three files: see viewer/src/server/routes.rs.
export default {
  base: "./",
  esbuild: { banner: "/*! Contains Preact. MIT licence, (c) 2015-present Jason Miller. */" },
  build: {
    modulePreload: false,
    rollupOptions: { output: { entryFileNames: "page.js", assetFileNames: "page[extname]" } },
  },
};
