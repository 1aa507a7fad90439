FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/moodbase
COPY . .
# As constraints, the pins fix the versions without bringing in the development tools.
RUN /opt/moodbase/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM python:3.11-slim
COPY --from=build /opt/moodbase /opt/moodbase
RUN useradd --uid 10001 --create-home moodbase \
    && install --directory --owner moodbase --mode 700 /var/lib/moodbase
ENV PATH=/opt/moodbase/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    MOODBASE_HOME=/var/lib/moodbase \
    NUMBA_CACHE_DIR=/var/lib/moodbase/compiled
USER 10001
WORKDIR /home/moodbase
VOLUME /var/lib/moodbase
EXPOSE 8000
ENTRYPOINT ["moodbase"]
CMD ["serve", "--host", "0.0.0.0"]
