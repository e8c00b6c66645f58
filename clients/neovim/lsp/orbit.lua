return require("orbit.client").config()
