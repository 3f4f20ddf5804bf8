// Package console serves the broker's web pages. They are plain JavaScript modules,
// sent as they are written, and know the broker only by its public HTTP API.
package console

import (
	"embed"
	"net/http"
)

//go:embed static
var files embed.FS

// policy admits the console's own files alone. As it allows no Trusted Types policy,
// the browser refuses to parse any string as markup, even if a script asks it to.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Mount adds the page at / and its files under /static/ to mux.
func Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, "static/index.html") })
	mux.HandleFunc("GET /static/", func(w http.ResponseWriter, r *http.Request) { serve(w, r, r.URL.Path) })
}

func serve(w http.ResponseWriter, r *http.Request, name string) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "no-referrer")
	// A cached module of the last version must not meet the rest of this one.
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, files, name)
}
