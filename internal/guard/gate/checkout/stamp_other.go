//go:build !linux && !darwin

package checkout

// Here a stamper knows no file's stamp, so each file is compared.
type stamper struct{ top string }

func (*stamper) stamp(string) stamp { return stamp{} }

func (*stamper) close() {}
