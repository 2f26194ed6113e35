package lane

import "context"

// A CertifiedConn is a Conn whose login may have used a certificate from authorize.
type CertifiedConn interface {
	Conn
	// Outdated is the error for a probe or an input that the login's certificate does not allow.
	// It is nil if the login used none.
	Outdated() error
	// ForGrant returns the connection on which a grant can be used, which is closed along with this one.
	// Each app's deploys have a certificate of their own, and so need a login of their own.
	ForGrant(context.Context, Grant) (Conn, error)
}
