package dialect

// Config says where an engine gives the configuration that it resolved.
type Config struct{}

var vllmConfig, sglangConfig, llamacppConfig Config
