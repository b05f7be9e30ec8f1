package azure

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/lastcall/lastcall/test/cloud"
)

// identity signs anyone in. Its tokens are unsigned, but have the claims that Azurite checks.
func identity() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /adfs/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		issuer := "https://" + r.Host + "/adfs"
		cloud.Fields{"issuer": issuer, "authorization_endpoint": issuer + "/authorize", "token_endpoint": issuer + "/token"}.Write(w, http.StatusOK)
	})
	mux.HandleFunc("POST /adfs/token", func(w http.ResponseWriter, r *http.Request) {
		audience, _, _ := strings.Cut(r.FormValue("scope"), "/.default")
		now := time.Now().Add(-time.Minute).Unix()
		token := jwtPart(cloud.Fields{"alg": "none", "typ": "JWT"}) + "." +
			jwtPart(cloud.Fields{"aud": audience, "iss": "https://sts.windows.net/" + tenant + "/", "iat": now, "nbf": now, "exp": now + 7200}) + "."
		cloud.Fields{"access_token": token, "token_type": "Bearer", "expires_in": 3600}.Write(w, http.StatusOK)
	})
	return mux
}

func jwtPart(f cloud.Fields) string { return base64.RawURLEncoding.EncodeToString([]byte(f.String())) }

// bears reports whether the request has a token for the service whose audience starts so.
func bears(r *http.Request, audience string) bool {
	parts := strings.Split(r.Header.Get("Authorization"), ".")
	if len(parts) != 3 {
		return false
	}
	var claims struct{ Aud string }
	data, err := base64.RawURLEncoding.DecodeString(parts[1])
	return err == nil && json.Unmarshal(data, &claims) == nil && strings.HasPrefix(claims.Aud, audience)
}
