"""The model host: one process per user that holds llama.cpp. Fronts import only `client`."""
