"""Ray stages, each runnable alone. Imported as `vnn.pipelines`."""
