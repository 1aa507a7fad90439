"""What a patient may ask for: a copy of their record, withdrawal of their permissions, and erasure."""
