package tomlfile

// A Checker validates a decoded file, and keeps the first problem that it is told of.
type Checker struct {
	File *File
	Err  error
}

// Require reports a problem with the key unless ok.
func (c *Checker) Require(ok bool, key, format string, args ...any) {
	if !ok && c.Err == nil {
		c.Err = c.File.Errorf(key, format, args...)
	}
}

// IfSet is Require for a key that may be left out.
func (c *Checker) IfSet(ok bool, key, format string, args ...any) {
	c.Require(ok || !c.File.Has(key), key, format, args...)
}
